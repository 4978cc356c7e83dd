"""Reading human ratings and matching them to rows, for calibration and for the `human` commands."""
