"""The tree engine: transformers' model classes, run over a prefix tree of all prompts in flight.

A read goes engine -> scheduler (with the cache) -> runner -> model -> attention.
"""
