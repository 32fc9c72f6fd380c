"""Juries: many seats vote on many rows.

A file goes job -> columns (items) -> spool (grouping) -> waves (seats, pool) -> spool (order) -> output.
"""
