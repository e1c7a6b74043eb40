"""Is it slow now, and where? The latest triage, held against those before it."""

from burstlab.results.topic import YES_IS_A_PROBLEM, Figure, Question, Table, Topic
from burstlab.topics.triage.kept import kept_files

TOPIC = Topic(
    __name__,
    kept=lambda study: kept_files(study.folder, study.config.campaign),
    optional=True,
    stands_in_for=("suspects",),
    tables={
        "triages": Table(
            "Each triage's totals, and the figure that was compared with the study's usual one",
            "run:text start:text seconds nodes:int streams:int write_bytes_per_s read_bytes_per_s "
            "small_files_per_s compared_bytes_per_s usual_bytes_per_s bytes_written:int ended:text",
        ),
        "triage_parts": Table(
            "Each part's speed over its peers' in the latest triage",
            "kind:text name:text server:text operation:text view:text looks:int low_looks:int "
            "ratio bytes_per_s verdict:text fullness state:text",
        ),
        "triage_suspects": Table(
            "What the latest triage found, the worst first",
            "rank:int kind:text name:text problem:text effect evidence:text next_step:text "
            "severity:text direction:text first_seen:text last_seen:text members:text server:text "
            "fullness state:text",
        ),
    },
    findings={
        "slow_now": Question(
            "Was anything slow at the latest triage?",
            tables=("triage_suspects", "triage_parts", "triages"),
            figures=("triage",),
            headlines=("Something is slow now", "Nothing stands out now", "The triage cannot tell"),
            severities=YES_IS_A_PROBLEM,
            next_step="Triage again, to see whether it still is",
        )
    },
    figures={
        "triage": Figure(
            ("triage_parts", "triages"),
            "Each target's speed against its peers' in the latest triage, grouped by server. A "
            "mark is the median of its last looks, so one that has just recovered is still low.",
        )
    },
    order=5,
)
