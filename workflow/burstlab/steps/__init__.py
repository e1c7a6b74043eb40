"""One module per rule. Each has `run`, which takes its recipe's settings in the study folder."""
