"""A regular package, so that no other named tests hides it: ppi-python installs one."""
