"""The statistics. Each function takes frames and returns frames or findings."""
