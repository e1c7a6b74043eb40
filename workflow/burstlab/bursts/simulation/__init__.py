"""Synthetic studies of a machine shaped like Titan, with faults that are known."""
