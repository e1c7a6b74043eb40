"""One module for each tool. Its `read` takes a file's text and returns the results."""
