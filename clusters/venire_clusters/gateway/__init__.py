"""The HTTP face of a fleet."""
