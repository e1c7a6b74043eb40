"""Users' own experiments. Only `execute` runs their code, and only for commands that measure."""
