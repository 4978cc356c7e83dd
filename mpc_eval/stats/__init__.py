"""Confidence intervals and significance tests, computed from sums of per-row statistics."""
