"""The arguments that a user passes on to Snakemake, read by Snakemake's own parser."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass

_MEASURING_RULES = {"image", "probe"}
_RUNNING_NOTHING = """
    dryrun touch lint list_target_rules list_rules print_compilation containerize
    generate_unit_tests dag rulegraph filegraph d3dag unlock cleanup_metadata conda_cleanup_envs
    conda_create_envs_only list_conda_envs cleanup_shadow container_cleanup_images list_changes
    list_input_changes list_params_changes list_untracked summary detailed_summary archive
    delete_all_output delete_temp_output report reporter
"""


@dataclass(frozen=True)
class PassedOn:
    words: Sequence[str] = ()
    runs_jobs: bool = True
    """False if Snakemake is asked for something else, such as a dry run or a lint."""
    analyses: bool = True
    makes_the_report: bool = True
    """If not, the report on disk may be an earlier one."""

    @classmethod
    def parse(cls, words: Sequence[str]) -> "PassedOn":
        """A mistake, `--help` and `--version` end the program, in Snakemake's words."""
        if not words:
            return cls()
        from snakemake.cli import get_argument_parser

        options = get_argument_parser().parse_args(list(words))
        runs_jobs = not any(getattr(options, name, None) for name in _RUNNING_NOTHING.split())
        asked = {*(options.until or ()), *options.targets}
        whole = asked <= {"all", "report", "results/report.html"} and not options.omit_from
        return cls(words, runs_jobs, not (asked and asked <= _MEASURING_RULES), runs_jobs and whole)


def limit_to_measuring(options: Namespace) -> None:
    """Drop the rules and files of the analysis, which comes after all the probes."""
    options.targets = [name for name in options.targets if name == "image"]
    if not set(options.until or ()) <= _MEASURING_RULES:
        options.until = []
    for option in ("forcerun", "omit_from", "prioritize", "allowed_rules"):
        if names := getattr(options, option):
            setattr(options, option, [name for name in names if name in _MEASURING_RULES])
