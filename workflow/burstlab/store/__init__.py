"""Derived files: pairs.h5, the CSV tables and the exported pair table."""
