"""Calibration: learns from labelled votes whom to trust and when to stop, and certifies the error.

Stored votes go sample (labels) -> collecting -> learning (weights, thresholds, certificate) -> calibration -> report.
A jury applies a calibration through its `cascade`, which does not need SciPy.
"""
