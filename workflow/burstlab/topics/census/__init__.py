"""Counting a directory tree's files by size and age, from their metadata alone."""
