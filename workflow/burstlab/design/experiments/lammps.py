"""LAMMPS, writing restart files of a Lennard-Jones liquid."""

from pathlib import Path

from burstlab.base.project import ROOT
from burstlab.config.fields import Count, Duration, Particles, Sweep, Text
from burstlab.design.application import Launched, located
from burstlab.formats.plan import INSTALLED_LAMMPS, Program

_INPUT = ROOT / "resources" / "lammps" / "liquid.lmp"
_BYTES_PER_ATOM = 88
_ATOMS_PER_CELL = 4


class Settings(Launched):
    """LAMMPS itself, writing restart files per rank and to one file. `lammps: true` switches it on,
    and installs it from conda-forge."""

    atoms: Sweep[Particles] = [4_000, 20_000]
    """About how many atoms each rank has. One takes 88 bytes of a restart file."""
    outputs: Count = 3
    """Restarts of each kind and size in one launch."""
    executable: Text | None = None
    """The site's own `lmp`, in place of conda-forge's."""
    duration: Duration = 20.0
    """About how long one launch takes, for planning."""

    def output_bytes(self) -> int:
        return 2 * self.outputs * sum(self.atoms) * _BYTES_PER_ATOM

    def program(self, study: Path) -> Program:
        ranks = (self.nodes or 1) * self.processes_per_node
        edges = {round((atoms * ranks / _ATOMS_PER_CELL) ** (1 / 3)): atoms for atoms in self.atoms}
        edges = {max(edge, 4): atoms for edge, atoms in edges.items()}
        lmp = located(self.executable, study) if self.executable else INSTALLED_LAMMPS
        command = [lmp, "-in", str(_INPUT), "-log", "none"]
        command += ["-var", "outputs", str(self.outputs), "-var", "edge", *map(str, edges)]
        # The pattern for ranks leaves out the header, which rank 0 writes to a file of its own.
        watch = {
            f"{kind}, {atoms} atoms a rank": f"{stem}-{edge}.*{ending}"
            for edge, atoms in edges.items()
            for kind, stem, ending in (("per rank", "ranks", ".[0-9]*"), ("one file", "one", ""))
        }
        return self._program(command, "{output}", watch, {"OMP_NUM_THREADS": "1"})
