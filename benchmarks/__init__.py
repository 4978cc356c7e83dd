"""Speed, calibration and pinned scores. Run each as ``python -m benchmarks.NAME``."""
