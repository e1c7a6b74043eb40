"""Helpers, test doubles and synthetic data."""
