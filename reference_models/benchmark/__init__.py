"""The benchmark: five tasks on any corpus, for pretrained, served and trained models."""
