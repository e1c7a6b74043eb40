"""One module per figure. Each has `draw`, which takes saved tables by name."""
