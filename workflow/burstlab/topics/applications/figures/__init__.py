"""One module for each figure. Its `draw` takes saved tables by name."""
