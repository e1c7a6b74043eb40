"""From run files to one row for each instance, and ways to get runs without measuring."""
