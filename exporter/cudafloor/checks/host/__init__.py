"""The checks of a host's driver, GPUs and fabric."""
