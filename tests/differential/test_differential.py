"""The compiled engine against the interpreter, over the product of the features."""

import ast

import pytest

from bsp import thresholds
from tests.differential import features, settings
from tests.differential.__main__ import SEED, SETTINGS_EACH, by_bounds, run_in_child
from tests.test_structure import MODULES

SHARES = 2


@pytest.fixture(scope="module")
def planned():
    return by_bounds(SEED, SETTINGS_EACH)


@pytest.mark.differential
@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("bounds", features.PROGRAM["bounds"])
def test_compiled_runs_agree_with_the_interpreter(planned, bounds, share):
    done = run_in_child(planned[bounds][share::SHARES], capture_output=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " 0 wrong" in done.stdout


def test_every_two_features_meet(planned):
    runs = [program | setting for cases in planned.values() for _, (program, some) in cases for setting in some]
    met = set().union(*map(features.pairs_in, runs))
    assert met == features.possible_pairs(features.PROGRAM | features.SETTING)


def test_every_threshold_is_lowered_and_none_is_imported_by_name():
    assert set(settings.LOW) == {name for name in vars(thresholds) if name.isupper()}
    imports = [node for tree in MODULES.values() for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert not [node for node in imports if node.module == "bsp.thresholds"]
