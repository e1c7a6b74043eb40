"""What a scheduler's states and reasons mean. The words are from Slurm's and OpenPBS's source."""

import pytest

from burstlab.machine.schedulers import pbs, slurm

FOR_GOOD = """
    PartitionNodeLimit PartitionTimeLimit PartitionConfig BadConstraints InvalidAccount InvalidQOS
    QOSMinNode QOSMinCpuNotSatisfied QOSMinMemory QOSMinGRES QOSNotAllowed AccountNotAllowed
    AssocGrpBillingMinutes AssocGrpCPUMinutesLimit QOSGrpNodeMinutes AssocGrpWallLimit JobHeldAdmin
    JobHoldMaxRequeue QOSMaxNodePerJobLimit QOSMaxWallDurationPerJobLimit AssocMaxCpuPerNode
    AssocMaxBillingMinutesPerJob QOSMaxMemoryPerNode MaxMemPerLimit DependencyNeverSatisfied
    ReservationDeleted ReservationInvalid
"""
PASSING = """
    None Priority Resources BeginTime Dependency Reservation ReqNodeNotAvail PartitionDown Licenses
    JobHeldUser AssocGrpCPURunMinutesLimit QOSGrpBillingRunMinutes MaxCpuRunMinsPerAccount Prolog
    QOSMaxJobsPerUserLimit QOSMaxNodePerUserLimit AssocGrpNodeLimit MaxNodePerAccount Cleaning
    AssocMaxJobsLimit QOSGrpJobsLimit QOSUsageThreshold QOSMaxMemoryPerUser
"""


def test_slurms_reasons():
    held = ["launch failed requeued held", "Job's QOS not permitted to use this partition (a)"]
    lasting = [*FOR_GOOD.split(), *held]
    reasons = [*lasting, *PASSING.split()]
    assert [reason for reason in reasons if slurm._state("PENDING", reason).fix] == lasting


@pytest.mark.parametrize(
    ("state", "phase", "lasting"),
    [
        ("SUSPENDED", "suspended", False),
        ("STOPPED", "suspended", False),
        ("REVOKED", "unknown", False),
        ("RESV_DEL_HOLD", "queued", True),
        ("REQUEUE_HOLD", "queued", True),
        ("REQUEUE_FED", "queued", False),
        ("COMPLETING", "running", False),
    ],
)
def test_slurms_states(state, phase, lasting):
    found = slurm._state(state, "None")
    assert (found.phase, bool(found.fix)) == (phase, lasting)


@pytest.mark.parametrize(
    ("letter", "attributes", "phase", "lasting"),
    [
        ("H", {"comment": "job held, too many failed attempts to run"}, "queued", True),
        ("H", {"Hold_Types": "o"}, "queued", True),
        ("H", {"Hold_Types": "u", "comment": "Job held by me on Monday"}, "queued", False),
        ("H", {"Hold_Types": "s", "depend": "afterok:1"}, "queued", False),
        ("Q", {"comment": "Can Never Run: Not enough total nodes available"}, "queued", True),
        ("Q", {"comment": "Not Running: would exceed user me's limit"}, "queued", False),
        ("S", {}, "suspended", False),
        ("U", {}, "suspended", False),
    ],
)
def test_pbs_states(letter, attributes, phase, lasting):
    found = pbs._state({"job_state": letter, **attributes})
    assert (found.phase, bool(found.fix)) == (phase, lasting)
