"""What the file system as a whole was doing: a site's monitoring, reduced over time spans."""
