"""Word vectors: where they come from, and the similarities of texts under them."""
