import gc
import os
import subprocess
import sys
import uuid
from pathlib import Path

import psutil
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from bsp.errors import BspError
from bsp.runtime import group, session
from tests.cluster import hosts
from tests.hosts import start

group.InlineHosts = start

# Keeps the tests' compiled programs out of the user's own cache.
os.environ.setdefault("BSP_CACHE_DIR", str(Path(__file__).parents[1] / ".compiled_cache"))

# As the command does. Compiling makes many objects, and collecting at the default rate takes a tenth of its time.
gc.set_threshold(1_000_000)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws constants from the source that is loaded, so that any edit would change the examples.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def data():
    """Other people's graphs, with published answers."""
    if not os.environ.get("BSP_TEST_DATA"):
        pytest.skip("BSP_TEST_DATA does not name a folder of test graphs")
    return Path(os.environ["BSP_TEST_DATA"])


@pytest.fixture(scope="session")
def ray():
    """A private Ray that is already running, as a caller's would be."""
    import ray

    try:
        session.connect()
    except BspError:  # too old to be kept on loopback, which does not matter where there is nothing else
        if [name for name, card in psutil.net_if_stats().items() if card.isup] != ["lo"]:
            pytest.skip("this Ray would listen on the network; run the tests in a network namespace")
        ray.init(include_dashboard=False)
    group.DEFAULT_THREADS = 2  # so that three partitions exchange both within an actor and between two
    return ray


@pytest.fixture(params=["inline", "ray"])
def inline(request):
    if request.param == "ray":
        request.getfixturevalue("ray")
    return request.param == "inline"


@pytest.fixture(params=[False, True], ids=["compiled", "interpreted"])
def interpreted(request):
    return request.param


@pytest.fixture
def as_if_large(monkeypatch):
    """Any input gets as many partitions by default as a large one would."""
    monkeypatch.setattr("bsp.api.graphs.sources.useful_partitions", lambda *_: group.MAX_PARTITIONS)


@pytest.fixture
def command(tmp_path):
    """Runs `bsp` in a scratch folder."""

    def run(*arguments, **options):
        words = [sys.executable, "-m", "bsp", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options)

    return run


@pytest.fixture
def small_disk(tmp_path):
    """A host with a disk of 1 MB at `tmp_path / "disk"`."""
    if reason := hosts.unavailable_because():
        pytest.skip(reason)
    host = hosts.Host(None, os.environ)
    host.shell(f"mkdir {tmp_path}/disk; mount -t tmpfs -o size=1m none {tmp_path}/disk")
    yield host
    host.kill()


@pytest.fixture
def store(monkeypatch):
    from tests.object_store import ObjectStore

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ObjectStore(f"bucket-{uuid.uuid4().hex}").serving() as store:
        yield store
