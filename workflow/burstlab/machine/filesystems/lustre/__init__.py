"""Lustre, for an ordinary user, with no `lfs` and no liblustreapi."""
