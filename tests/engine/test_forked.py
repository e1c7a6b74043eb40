"""`analyse` as users start it. The tests' preloaded commands have NumPy, and so never fork."""

import os

import pytest

from support.kept import copy_of_format_1
from support.studies import burstlab, edit_config, until

pytestmark = pytest.mark.slow


def test_analyse_imports_the_configs_model_once_and_gets_snakemakes_outcome(tmp_path):
    study = copy_of_format_1(tmp_path / "study")
    listing_imports = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = burstlab("analyse", study, *until("inventory"), afresh=True, env=listing_imports)
    assert (study / "work/inventory.json").exists()
    assert (done.stderr.count(" burstlab.design.registry\n"), done.stdout) == (1, "")
    assert " snakemake.api\n" in done.stderr

    (study / "own.smk").write_text("rule own:\n    inpt: 'a'\n")
    edit_config(study, custom_rules=["own.smk"])
    told = burstlab("analyse", study, afresh=True, expect=1).stderr
    assert (told.count("burstlab: error:"), "own.smk" in told) == (1, True)
