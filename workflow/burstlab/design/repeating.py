"""What somebody else needs in order to repeat a study's acceptance test. It names no folder."""

import io
from random import Random
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from burstlab.design import equivalents
from burstlab.design.base import Site
from burstlab.design.study import Study
from burstlab.design.workload import Point, Workload, instance_of
from burstlab.design.workload_checks import workloads_of
from burstlab.formats.plan import Storage
from burstlab.formats.setting_names import is_about, value_text

_PATH = "/path/to/the/filesystem"
_SCOPE = {"include", "exclude", "pools", "max_stripes"}
_MOST_EQUIVALENTS = 200


def _on_one_line(section: dict[str, Any]) -> CommentedMap:
    line = CommentedMap(section)
    line.fa.set_flow_style()
    return line


def _as_written(key: str, value: object) -> object:
    if isinstance(value, list):
        values = [_as_written(key, own) for own in value]
        return values[0] if len(values) == 1 else values
    return value_text(key, value) if key == "duration" or key.endswith("_size") else value


def _section(workload: Workload, runs: int, rounds: int) -> dict[str, Any]:
    defaults = Workload.model_fields
    given = {key: own for key, own in workload if own != defaults[key].default}
    return {key: _as_written(key, own) for key, own in given.items()} | {
        "runs": runs,
        "rounds": rounds,
    }


def config_text(study: Study) -> str:
    config, designs = study.config, study.designs
    scope = config.filesystem.model_dump(mode="json", include=_SCOPE, exclude_defaults=True)
    document = {
        "filesystem": {"path": _PATH, **scope},
        "seed": config.seed,
        "launch": {"walltime": value_text("duration", float(config.launch.walltime))},
        "workloads": {
            name: _on_one_line(_section(workload, designs[name].runs, designs[name].rounds))
            for name, workload in workloads_of(study).items()
        },
        "acceptance": [
            _on_one_line(own.model_dump(mode="json", exclude_defaults=True))
            for own in config.acceptance
        ],
    }
    yaml, text = YAML(), io.StringIO()
    yaml.width = 100
    yaml.dump(document, text)
    return text.getvalue()


def _lines(point: Point, operations: tuple[str, ...]) -> str:
    instance = instance_of(point, operations, Site((), point.clients, point.processes), Random(0))
    return "\n".join(equivalents.script(instance, Storage("posix", "", _PATH)))


def other_tools(study: Study) -> dict[str, str]:
    """Return the lines for each result that a criterion is about, by its name on the page."""
    criteria = [own.model_dump() for own in study.config.acceptance]
    wanted = [
        (f"{name} {operation}: {point.name.replace(';', ', ')}", point, operations)
        for name, workload in workloads_of(study).items()
        for point, operations in workload.settings()
        for operation in operations
        if any(is_about(criterion, name, operation, point.name) for criterion in criteria)
    ]
    return {
        name: _lines(point, operations) for name, point, operations in wanted[:_MOST_EQUIVALENTS]
    }
