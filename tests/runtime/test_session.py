"""The private Ray, which rests on Ray's internals."""

import os
import signal
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from tests.graphs import TEN_PAGES
from tests.runtime.test_peers import eventually_gone

ENDLESS = """
import bsp, os, pathlib, time
class Endless(bsp.VertexProgram):
    def compute(self, v, incoming):
        pathlib.Path(f"started-{os.getpid()}").touch()
        time.sleep(600)
"""


@pytest.fixture
def running(tmp_path):
    """The command, inside a superstep on its private Ray, with none of the settings that would make Ray safe."""
    (tmp_path / "endless.py").write_text(ENDLESS)
    (tmp_path / "home").mkdir()
    (tmp_path / "out.tsv").write_text("earlier")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")} | {"HOME": str(tmp_path / "home")}
    words = ["endless:Endless", TEN_PAGES, "--interpreted", "--partitions", "2", "-o", "out.tsv"]
    process = psutil.Popen(
        [sys.executable, "-m", "bsp", *words],
        cwd=tmp_path,
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    deadline = time.monotonic() + 120
    while len(list(tmp_path.glob("started-*"))) < 2:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.1)
    yield process
    if process.poll() is None:
        process.terminate()
    process.communicate()


def test_it_stays_on_loopback_and_out_of_the_home_folder(running, tmp_path):
    family = [running, *running.children(recursive=True)]
    sockets = [socket for process in family for socket in process.net_connections("inet")]
    assert any(socket.status == "LISTEN" for socket in sockets)
    addresses = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    # The API server is the process that would ask the cloud's metadata address.
    assert not [process for process in family if "dashboard.py" in " ".join(process.cmdline())]
    assert not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_nothing_outlives_the_command(running, tmp_path, sent, status):
    children = [child.pid for child in running.children(recursive=True)]
    running.send_signal(sent)
    assert running.wait(30) == status
    assert eventually_gone(children)
    assert "Traceback" not in running.stderr.read()
    assert (tmp_path / "out.tsv").read_text() == "earlier"


def test_a_script_can_define_a_program_and_open_its_graph_on_a_passing_thread(tmp_path):
    script = """
        import bsp, concurrent.futures
        class Degree(bsp.VertexProgram):
            state = bsp.State(degree=0)
            def compute(self, v, incoming):
                v.state.degree = v.out_degree
                v.vote_to_halt()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            graph = pool.submit(bsp.read, [(1, 2), (1, 3)], partitions=2).result()
        print(graph.run(Degree()).to_dict())
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "{1: 2, 2: 0, 3: 0}\n", "")
