"""Batch schedulers: submitting a script, asking after it, and cancelling it."""
