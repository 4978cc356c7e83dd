"""The public functions. Each turns its keywords into a plan, and hands the work to ``analysis``."""
