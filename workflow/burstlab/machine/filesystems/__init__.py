"""File-system back ends: they list targets, place files and read the placement back."""
