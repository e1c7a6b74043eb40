"""The bytes that one particle takes in each of an application's arrays."""

HACC = (4, 4, 4, 4, 4, 4, 4, 8, 2)
"""Three coordinates, three velocities, the potential, an id and a mask."""
VPIC = (4,) * 8
"""Three coordinates, three momenta and two ids."""
