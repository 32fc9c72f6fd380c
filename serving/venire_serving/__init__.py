"""Engines that run models. This package knows nothing of councils."""
