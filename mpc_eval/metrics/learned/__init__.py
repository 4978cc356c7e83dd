"""Metrics that ask a model. torch and transformers are imported only here, and only on a miss of the cache."""
