"""Metrics that run a pretrained model. torch and transformers are imported only if a result is not in the cache."""
