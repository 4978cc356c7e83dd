"""Language models: the only package that imports torch, transformers or openai."""
