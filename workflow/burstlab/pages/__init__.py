"""What all HTML pages share: one file each, which loads nothing from elsewhere."""
