"""The constraints and drains of Kubernetes and Slurm."""
