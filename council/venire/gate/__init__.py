"""The gate: a jury before an irreversible action.

`gate.py` is the public class. A `Bench` holds its jurors, and each decision is one `Trial` before it.
"""
