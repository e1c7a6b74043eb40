"""Starting probes: the container, the launcher and the life of a job."""
