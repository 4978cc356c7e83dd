"""An LLM as the judge."""
