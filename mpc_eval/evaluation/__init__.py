"""From a plan to a result: the statistics of each system, the pairing of rows, and significance tests."""
