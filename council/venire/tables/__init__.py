"""Users' files: reading rows from them, and writing results that are never half there."""
