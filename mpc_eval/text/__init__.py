"""Tokenising text, and comparing sequences of token ids."""
