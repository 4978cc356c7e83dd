"""The kinds of model that can take the benchmark."""
