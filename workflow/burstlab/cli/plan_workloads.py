"""What `plan` says of workloads and criteria."""

from random import Random

from burstlab.base.terminal import out
from burstlab.base.units import counted, listed
from burstlab.design import equivalents
from burstlab.design.site import survey
from burstlab.design.study import Study
from burstlab.design.workload_checks import workloads_of
from burstlab.formats.setting_names import short_names
from burstlab.topics.acceptance.wording import exactly, name_of, required_by, unit_of

MOST_SHOWN = 4


def show_equivalents(study: Study, names: list[str], most: int | None = None) -> None:
    """Print each setting of these workloads as IOR, mdtest or fio would run it."""
    storage, site = survey(study)
    for name in names:
        sweep = workloads_of(study)[name].sweep(site, Random(0))
        short = short_names(instance.setting for instance in sweep)
        for instance in sweep[:most]:
            operations = listed(instance.work.operations) if instance.work else ""
            out.print(f"\n# {', '.join(filter(None, (name, operations, short[instance.setting])))}")
            out.print("\n".join(equivalents.script(instance, storage)))
        if rest := len(sweep) - len(sweep[:most]):
            out.print(f"# `burstlab plan --ior {name}` has {counted(rest, 'more setting')}.")


def show_criteria(study: Study) -> None:
    if criteria := [criterion.model_dump() for criterion in study.config.acceptance]:
        out.print("\nAcceptance requires:")
    for own in criteria:
        out.print(f"  {name_of(own)}: {exactly(required_by(own), unit_of(own))}")
