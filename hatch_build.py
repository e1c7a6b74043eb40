"""Write the commit into wheels and sdists, so that measurements name the code that took them."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CommitHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        project = runpy.run_path(str(Path(self.root, "workflow/burstlab/base/project.py")))
        name = project["BUILT_FROM"].name
        self._folder = tempfile.TemporaryDirectory()
        file = Path(self._folder.name, name)
        file.write_text(project["commit"]() + "\n")
        place = name if self.target_name == "sdist" else f"burstlab/_project/{name}"
        build_data["force_include"][str(file)] = place

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
