"""What the findings and the page get from the topics' declarations."""

from importlib.util import find_spec

from burstlab import __version__
from burstlab.base.project import commit
from burstlab.design.creation import is_named_after_folder
from burstlab.engine.fingerprint import library_version, templates_in
from burstlab.engine.recipes import Recipe, RecipeInput
from burstlab.engine.wiring import Wiring
from burstlab.results.topic import Question, Topic

_LIBRARIES = ("snakemake", "numpy", "pandas", "scipy", "h5py", "matplotlib")


def _present(topic: Topic, *modules: str) -> list[str]:
    """The full names of those modules that the topic has."""
    return [name for module in modules if find_spec(name := f"{topic.package}.{module}")]


def _asks(wiring: Wiring, topic: Topic, question: Question) -> bool:
    """A study of a history, of logs or of a census does not ask the experiments' questions."""
    if question.asked_by:
        return bool(wiring.data & {*question.asked_by})
    has_data = topic.name in wiring.topics
    return wiring.is_probed or (has_data and (topic.optional or bool(topic.kept)))


def questions(wiring: Wiring) -> dict[str, dict[str, object]]:
    """For each finding, its question and the evidence that this study has."""
    return {
        key: {
            "question": question.text,
            "evidence": [
                *(f"tables/{name}.csv" for name in question.tables),
                *(f"figures/{name}.png" for name in question.figures if name in wiring.figures),
            ],
            "asked": _asks(wiring, topic, question),
            "without_data": question.without_data,
            "by_verdict": question.by_verdict,
            "details": question.details,
        }
        for topic in wiring.reported_topics
        for key, question in topic.findings.items()
    }


def analysed_with() -> dict[str, str]:
    versions = {name: library_version(name) for name in _LIBRARIES}
    return {"burstlab": __version__, "commit": commit(), **versions}


def methods_recipe(wiring: Wiring) -> RecipeInput:
    config = wiring.study.config
    return wiring.recipes.add(
        "report.methods.document",
        analysis=config.analysis.model_dump(mode="json", exclude={"figures"}),
        joined_names=wiring.study.joined_names if config.same_system else {},
        folder_name=config.filesystem.system if is_named_after_folder(wiring.study) else "",
        synthetic=config.synthetic,
        ruptures=library_version("ruptures"),
    )


def page_recipe(wiring: Wiring) -> RecipeInput:
    config, packages = wiring.study.config, [topic.package for topic in wiring.topics.values()]
    settings = {
        "with_data": list(wiring.topics),
        "probed": wiring.is_probed,
        "custom_captions": list(wiring.custom.outputs.values()),
        "real_names": config.report.names,
        "settings": {
            "system": wiring.study.system,
            "campaign": config.campaign,
            "synthetic": config.synthetic,
            "analysis": config.analysis.model_dump(mode="json"),
        },
    }
    modules = [f"{package}.TOPIC" for package in packages]
    for topic in wiring.topics.values():
        modules += _present(topic, "section", "names")
    templates = templates_in(["burstlab.pages", "burstlab.report", *packages])
    templates += "".join(f" {name} {library_version(name)}" for name in ("itables", "plotly"))
    return wiring.recipes.add_each({"": Recipe("report.page", settings, tuple(modules), templates)})
