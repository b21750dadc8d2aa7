"""What is known of a node and its workloads, as frozen values with no verdict in them."""
