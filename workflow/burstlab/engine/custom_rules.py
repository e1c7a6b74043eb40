"""A site's own rules: the files that the config lists under `custom_rules`."""

import contextlib
import inspect
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.design.study import Study
from burstlab.engine.exits import exit_on_error

FOLDER = "results/custom"
_KEPT = ("measurements", "config.yaml", "anonymise.key", "pseudonyms.secret", "pack.json")


class CustomRules:
    def __init__(self, study: Study) -> None:
        self._study = study
        self.outputs: dict[str, str] = {}
        """Those under `FOLDER` without a wildcard, each with its rule's docstring."""

    @property
    def files(self) -> list[str]:
        folder = self._study.folder
        paths = [folder / Path(name).expanduser() for name in self._study.config.custom_rules]
        for path in paths:
            if not path.is_file():
                raise UserError(f"{folder}/config.yaml: `custom_rules`: there is no file {path}")
        return list(map(str, paths))

    @contextlib.contextmanager
    def noting_outputs(self, workflow: Any) -> Iterator[None]:
        """Around the `include` of the files."""
        before = {rule.name for rule in workflow.rules}
        with exit_on_error():
            try:
                yield
            except SyntaxError as error:
                if error.offset is not None:  # Python's own, whose line Snakemake has to work out.
                    raise
                raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
            for rule in workflow.rules:
                if rule.name not in before:
                    self._note(rule, workflow.linemaps[rule.snakefile][rule.lineno])

    def _note(self, rule: Any, line: int) -> None:
        for path in [*rule.output, *rule.log]:
            if self._could_be_kept(path):
                raise UserError(
                    f"{rule.snakefile}, line {line}: rule {rule.name} could write {path} over what "
                    f"the study keeps, and Snakemake deletes outputs; write under {FOLDER}/"
                )
        for path in rule.output:
            absolute = Path(path).parent.resolve() / Path(path).name
            relative = Path(os.path.relpath(absolute, self._study.folder))
            if relative.is_relative_to(FOLDER) and not path.contains_wildcard():
                self.outputs[str(relative)] = inspect.cleandoc(rule.docstring or rule.name)

    def _could_be_kept(self, pattern: Any) -> bool:
        """Whether a path, with any values for its wildcards, could be or hold a kept file."""
        fixed = pattern.constant_prefix() if pattern.contains_wildcard() else str(pattern)
        folder, _, start = fixed.rpartition("/")
        path = Path(f"{folder}/" if "/" in fixed else ".").resolve() / start
        path = Path(os.path.normpath(path))
        kept = [self._study.folder / name for name in (*_KEPT, *self.files)]
        kept += [each.resolve() for each in kept]
        if pattern.contains_wildcard() and any(str(each).startswith(str(path)) for each in kept):
            return True
        return any(path.is_relative_to(each) or each.is_relative_to(path) for each in kept)


def custom_mistake(study: Study, log: str) -> str:
    """Snakemake's words on a mistake in a custom file, as one line; empty if its log has none."""
    for name in study.config.custom_rules:
        file = study.folder / Path(name).expanduser()
        place = rf'file "?{re.escape(str(file))}"?, line (\d+)[^\n]*\n(.+(?:\n +\S.*){{0,3}})'
        if mistake := re.search(place, log):
            return f"{file}, line {mistake[1]}: {' '.join(mistake[2].split())[:300]}"
    return ""
