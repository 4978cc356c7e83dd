"""The public functions. Each turns its keywords into a plan, and passes it to ``evaluation``."""
