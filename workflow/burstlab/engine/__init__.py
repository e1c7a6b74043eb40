"""What the Snakefile calls while it is read. Nothing here may import pandas."""
