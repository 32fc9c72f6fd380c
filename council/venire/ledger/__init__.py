"""The record of a deliberation: writing it, checking it, and rebuilding everything from it."""
