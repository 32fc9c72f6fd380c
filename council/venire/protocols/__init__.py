"""Protocols, and the stages that they share."""
