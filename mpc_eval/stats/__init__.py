"""Intervals and tests, each a way of summing statistics."""
