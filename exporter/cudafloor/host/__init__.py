"""The driver, GPUs and fabric: procfs and sysfs first, NVML in a child process."""
