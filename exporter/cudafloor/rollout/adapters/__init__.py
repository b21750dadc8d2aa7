"""The real ports. The one for the nodes is Ansible's, and is in the collection."""
