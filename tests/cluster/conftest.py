import contextlib
import tempfile
from pathlib import Path

import pytest

from tests.cluster import hosts
from tests.cluster.harness import Cluster


@pytest.fixture(scope="module")
def cluster():
    """A head and two workers, with a CPU each."""
    if reason := hosts.unavailable_because():
        pytest.skip(reason)
    # Not pytest's own folder, whose path is too long for Ray's sockets.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, contextlib.closing(Cluster(Path(folder))) as cluster:
        cluster.start(workers=2)
        yield cluster
