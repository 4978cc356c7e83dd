"""From a plan to a result: the scan of each system, pairing, significance and the checks of a gate."""
