"""One module for each file format. Each produces ``Table`` objects, and does not interpret the columns."""
