"""The gate: its rules and config, the checks of fixed limits, the tests for regressions, and the alarms."""
