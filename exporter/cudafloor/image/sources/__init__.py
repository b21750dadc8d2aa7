"""Where images come from: an OCI layout, a Docker archive, and whatever skopeo reaches."""
