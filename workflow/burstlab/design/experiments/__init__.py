"""One file per experiment. Each defines `Settings`, and is found by its file name."""
