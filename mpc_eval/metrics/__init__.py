"""One file for each family of metrics; ``catalogue`` names them and ``profiles`` picks their variants."""
