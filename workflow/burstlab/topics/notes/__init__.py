"""The operators' notes in the config, and what they leave out of the analysis."""

from burstlab.results.topic import NOTES, Table, Topic

TOPIC = Topic(
    __name__,
    when=(NOTES,),
    tables={
        "notes": Table(
            "The config's notes by date, and what each leaves out. `start` and `end` bound its "
            "days in UTC, and the runs include those of workloads",
            "note:int from:text to:text text:text systems:text exclude:bool start:text end:text "
            "runs_left_out:int workload_runs_left_out:int triages_left_out:int "
            "results_left_out:int",
        ),
    },
    order=7,
)
