"""PersonaTKG and its baselines, put together from shared layers."""
