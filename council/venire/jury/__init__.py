"""Juries: many seats vote on many rows.

A file goes job -> layout (columns) -> spool (grouping) -> waves (seats, pool) -> spool (order) -> output.
"""
