"""Each output format, as a function of the result."""
