"""One file an operation: a torch reference, and a tuned CPU path behind the same function."""
