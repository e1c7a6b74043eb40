"""Other people's measurements, filed as runs of a study."""
