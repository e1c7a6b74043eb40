"""What topics declare and exchange: tables, findings and figures."""
