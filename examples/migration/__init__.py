"""A decider moves an orders table under live writes, with and without a gate. Run `python -m examples.migration`."""
