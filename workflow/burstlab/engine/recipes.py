"""Recipes: for each step a file that exists only while its settings, code and rule are current."""

import hashlib
import json
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.plugins import topics
from burstlab.engine.fingerprint import Fingerprints
from burstlab.engine.perform import module_of
from burstlab.results.catalog import declared_tables

FOLDER = "work/recipes"
_DATA = "data"
"""The one recipe without a step. It tells batch jobs what data the driver saw."""


@dataclass(frozen=True)
class Recipe:
    step: str
    settings: Mapping[str, object]
    modules: tuple[str, ...] = ()
    """Those that the step loads by name, so that its imports do not show them."""
    templates: str = ""


@dataclass
class _RuleInput:
    """An input function, since a recipe's name is known only once its whole rule is."""

    recipes: Mapping[str, Recipe]
    """By the value of the rule's wildcard, or by the empty text if it has none."""
    place: str
    """Of the call in its rule file. It is the same when `use rule` reads the file again."""
    paths: Mapping[tuple[str, str], str]

    def __call__(self, wildcards: Iterable[str]) -> str:
        return self.paths[self.key("".join(wildcards))]

    def key(self, value: str) -> tuple[str, str]:
        return self.place, value


def _calling_rule() -> str:
    """The file and line from which a rule file has called into the package."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    frame = next(frame for frame in frames if not frame.f_code.co_filename.endswith(".py"))
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _text_of(rule: Any) -> list[object]:
    """What an edit of a rule can change, the same wherever the study is."""
    inputs, outputs = (
        [Path(path).name for path in paths if not callable(path) and not path.is_ancient]
        for paths in (rule.input, rule.output)
    )
    tables = [declared_tables().get(Path(name).stem) for name in outputs if name.endswith(".csv")]
    return [rule.shellcmd, inputs, outputs, [table.columns for table in tables if table]]


def kept_recipe(study: Path, name: str) -> Path | None:
    """The recipe that the latest driver wrote under this name."""
    return max((study / FOLDER).glob(f"{name}.*.json"), default=None)


def data_seen_by_driver(study: Path) -> set[str]:
    path = kept_recipe(study, _DATA)
    return set(json.loads(path.read_bytes())) if path else set()


class Recipes:
    def __init__(self, study: Path, data: set[str], is_driver: bool) -> None:
        self._study, self._data, self._is_driver = study, data, is_driver
        self._paths: dict[tuple[str, str], str] = {}
        self.missing: dict[str, object] = {}
        """The content of each recipe that is not on disk, by its path from the study."""

    def add(self, step: str, **settings: object) -> Callable[[Any], str]:
        """The `recipe` input of a rule that runs `step`, such as `limits.stragglers`."""
        return self.add_each({"": Recipe(step, settings)})

    def add_each(self, recipes: Mapping[str, Recipe]) -> Callable[[Any], str]:
        """The same for a rule with a wildcard, from the recipe for each of its values."""
        return _RuleInput(recipes, _calling_rule(), self._paths)

    def finish(self, rules: Iterable[Any]) -> None:
        """Name the recipes of these rules, and find which are missing. Writes nothing."""
        fingerprints = Fingerprints(topic.package for topic in topics())
        for rule in rules:
            rule_input = rule.input.get("recipe")
            rule_input = getattr(rule_input, "callable", None) or rule_input
            if not isinstance(rule_input, _RuleInput):
                continue
            for value, recipe in rule_input.recipes.items():
                name = Path(rule.log[0]).stem.format(**dict.fromkeys(rule.wildcard_names, value))
                content = {
                    "step": recipe.step,
                    "settings": recipe.settings,
                    "code": fingerprints.of([module_of(recipe.step), *recipe.modules]),
                    "templates": recipe.templates,
                    "rule": _hash(_text_of(rule)),
                }
                if rule_input.key(value) not in self._paths:
                    self._paths[rule_input.key(value)] = self._path(name, content)
        self._paths["", _DATA] = self._path(_DATA, sorted(self._data))
        fingerprints.save()

    def _path(self, name: str, content: object) -> str:
        path = f"{FOLDER}/{name}.{_hash(content)}.json"
        if not self._is_driver:  # The config may have been edited while this job queued.
            return f"{FOLDER}/{(kept_recipe(self._study, name) or Path(path)).name}"
        if not (self._study / path).exists():
            self.missing[path] = content
        return path

    def as_json(self) -> str:
        """What the `recipes` step reads."""
        current = [Path(path).name for path in self._paths.values()]
        return json.dumps({"current": current, "contents": list(self.missing.values())})


def _hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]
