"""One adapter for each program whose output we read."""
