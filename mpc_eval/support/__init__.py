"""Plumbing that the scorer and ``reference_models`` share: files, errors, progress, downloads and commands."""
