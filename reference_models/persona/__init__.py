"""PersonaTKG and its baselines, built from shared layers."""
