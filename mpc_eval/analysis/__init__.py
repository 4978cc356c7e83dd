"""The public functions, and the scan of a file that they share."""
