"""A judged card as Prometheus metrics."""
