"""Corpora: their file format, and a reader for each source. This package does not need torch."""
