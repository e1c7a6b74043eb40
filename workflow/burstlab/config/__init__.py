"""The study's config: its model, and reading it with helpful errors."""
