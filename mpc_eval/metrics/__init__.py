"""One file for each family of metrics; ``catalogue`` lists them, and ``profiles`` selects their variants."""
