"""What block devices moved, as `iostat` recorded it."""
