"""Reading files that people, spreadsheets and other programs have saved."""
