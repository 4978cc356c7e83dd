"""Removing what surrounds a reply: reasoning, special tokens and echoes of the prompt."""
