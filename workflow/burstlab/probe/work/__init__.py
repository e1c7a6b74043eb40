"""Timing the phases of an instance that has `Work`."""
