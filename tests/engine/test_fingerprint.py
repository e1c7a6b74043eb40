"""No step of the analysis depends on code that only measuring uses."""

import re

import pytest

from burstlab.base.plugins import topics
from burstlab.base.project import PACKAGE, ROOT
from burstlab.engine.fingerprint import Fingerprints
from burstlab.engine.perform import module_of

RULES = "".join(path.read_text() for path in (ROOT / "workflow/rules").glob("*.smk"))
STEPS = sorted(set(re.findall(r'recipe\(\s*"([\w.]+)"', RULES)) - {"ledger.scan"})


@pytest.mark.parametrize("step", [*STEPS, "report.figure", "report.page"])
def test_a_step_imports_no_scheduler_no_design_and_no_declaration(step):
    packages = [topic.package for topic in topics()]
    files = Fingerprints(packages).files_of([module_of(step)])
    names = {path.relative_to(PACKAGE).as_posix() for path in files}
    assert module_of(step).removeprefix("burstlab.").replace(".", "/") + ".py" in names
    unwanted = r"(machine/schedulers|launch|design|probe|cli|engine)/|(bursts|topics/\w+)/__init__"
    assert not [name for name in names if re.match(unwanted, name)]
