"""The metrics of the group ``group``: what goes wrong when several participants share one conversation."""
