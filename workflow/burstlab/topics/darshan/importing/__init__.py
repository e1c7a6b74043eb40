"""Darshan logs, and what the scheduler knows of their jobs."""
