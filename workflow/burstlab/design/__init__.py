"""From a config to instances, jobs and their cost."""
