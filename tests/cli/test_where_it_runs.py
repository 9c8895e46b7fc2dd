import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bsp.api.graphs.sources import graph_source
from bsp.io.reading.options import Options
from tests.graphs import TEN_PAGES

WHERE = "def where(graph): return 'inline' if graph.inline else 'Ray'"


@pytest.mark.parametrize(
    ("options", "environment", "expected"),
    [
        ((), {}, "inline"),
        (("--address", "local"), {}, "Ray"),
        (("--threads", 2), {}, "Ray"),
        (("--cpus-per-partition", 0.5), {}, "Ray"),
        ((), {"RAY_ADDRESS": "local"}, "Ray"),
    ],
)
def test_a_small_input_runs_in_the_process_unless_ray_is_asked_for(
    command, tmp_path, monkeypatch, options, environment, expected
):
    (tmp_path / "probe.py").write_text(WHERE)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    done = command("probe:where", TEN_PAGES, *options)
    assert (done.stdout, "runs in this process" in done.stderr) == (f"{expected}\n", expected == "inline")


def test_a_small_archive_of_much_text_runs_on_ray_only_if_that_gains_cores(command, tmp_path):
    (tmp_path / "probe.py").write_text(WHERE)
    (tmp_path / "g.gz").write_bytes(gzip.compress((b"1 2" + b" " * 1000 + b"\n") * 1000) * 300)
    assert command("probe:where", "g.gz", "--interpreted").stdout == "Ray\n"
    assert command("probe:where", "g.gz").stdout == "inline\n"


@pytest.mark.parametrize("kind", ["plain", "gzip", "zstd", "parquet"])
def test_the_size_of_the_text_is_estimated(tmp_path, kind):
    sources, targets = np.random.default_rng(0).integers(0, 10**7, (2, 600_000))
    text = "".join(map("{} {}\n".format, sources, targets)).encode()
    for part in "ab":
        if kind == "parquet":
            pq.write_table(pa.table({"src": sources, "dst": targets}), tmp_path / part)
        else:
            (tmp_path / part).write_bytes(text if kind == "plain" else pa.compress(text, kind))
    _, inputs = graph_source(tmp_path, None, Options(), copy=False)
    assert inputs.text_bytes(enough=10**9) == pytest.approx(2 * len(text), rel=0.3)
