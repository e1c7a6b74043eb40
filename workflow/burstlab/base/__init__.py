"""What every part needs: errors, units, atomic files, the terminal, and users' text files."""
