"""A judged card as Prometheus metrics, and the card back from them."""
