"""Loading word vectors, and computing the similarities of texts with them."""
