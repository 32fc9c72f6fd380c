"""The `venire` command. One module a command: it parses, calls and prints, and imports lazily."""
