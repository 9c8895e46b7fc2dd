"""A pytest plugin for NetworkX's suite. It records the functions that bsp answered, and did not leave to NetworkX."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest

from bsp.networkx_backend import backend_info, interface

in_this_test, passed = set(), Counter()


def counted(name, function):
    def call(*args, **kwargs):
        result = function(*args, **kwargs)
        in_this_test.add(name)
        return result

    return call


def pytest_configure():
    for name in backend_info()["functions"]:
        setattr(interface, name, counted(name, getattr(interface, name)))


@pytest.hookimpl
def pytest_runtest_logreport(report):
    if report.when == "call":
        passed.update(in_this_test if report.passed else ())
        in_this_test.clear()


def pytest_sessionfinish():
    Path(os.environ["PASSED_BY_FUNCTION"]).write_text(json.dumps(passed))
