"""Statistics that several topics use."""
