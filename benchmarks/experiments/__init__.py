"""Experiments on real data: error rates, agreement with human ratings and the papers' claims."""
