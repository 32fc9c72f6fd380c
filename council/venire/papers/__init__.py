"""What seats are asked to write. One pydantic model gives both the grammar of a call and the check of its reply."""
