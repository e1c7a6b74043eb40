"""The stored formats: frozen plans, journals and run files."""
