"""The private Ray, which rests on Ray's internals."""

import glob
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time

import psutil
import pytest

import bsp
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
    words = ["endless:Endless", TEN_PAGES, "--interpreted", "--address", "local", "--partitions", "2", "-o", "out.tsv"]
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
    process.communicate(timeout=60)


def test_it_stays_on_loopback_and_out_of_the_home_folder(running, tmp_path):
    family = [running, *running.children(recursive=True)]
    sockets = [socket for process in family for socket in process.net_connections("inet")]
    assert any(socket.status == "LISTEN" for socket in sockets)
    addresses = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    # The API server is the process that would ask the cloud's metadata address.
    assert not [process for process in family if "dashboard.py" in " ".join(process.cmdline())]
    assert not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_nothing_outlives_the_command(running, tmp_path, sent, status):
    children = {child.pid: " ".join(child.cmdline()).lower() for child in running.children(recursive=True)}
    running.send_signal(sent)
    assert running.wait(30) == status
    # After SIGKILL, Ray's two agents try for a minute to report it.
    assert eventually_gone([pid for pid, words in children.items() if sent != signal.SIGKILL or "agent" not in words])
    assert eventually_gone(children, seconds=90)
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


def python(script, **environment):
    words = sys.executable, "-c", textwrap.dedent(script)
    return subprocess.run(words, env=os.environ | environment, capture_output=True, text=True, timeout=120)


def test_threads_share_one_start_which_keeps_what_they_set_in_the_environment():
    done = python("""
        import bsp, os, ray
        from concurrent.futures import ThreadPoolExecutor
        starts, init = [], ray.init
        def counted(**options):
            starts.append(1)
            os.environ["SET_MEANWHILE"] = "kept"
            return init(**options)
        ray.init = counted
        with ThreadPoolExecutor() as pool:
            list(pool.map(bsp.connect, ["local"] * 3))
        print(len(starts), os.environ["SET_MEANWHILE"], "RAY_AUTH_TOKEN" in os.environ)
    """)
    assert done.stdout == "1 kept False\n", done.stderr


def test_a_ray_is_known_by_each_spelling_of_its_address(ray):
    port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    for address in ("local", f"localhost:{port}", f"127.0.0.1:{port}"):
        bsp.connect(address)
    with pytest.raises(bsp.InputError, match="already uses another Ray"):
        bsp.connect(f"localhost:{int(port) + 1}")


def test_a_full_temporary_folder_is_explained(small_disk, tmp_path):
    small_disk.shell(f"head -c 1000000 /dev/zero > {tmp_path}/disk/filler")
    words = sys.executable, "-m", "bsp", "wcc", TEN_PAGES, "--address", "local"
    done = small_disk.run("env", f"TMPDIR={tmp_path}/disk", *words, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith(f"bsp: cannot start Ray: no space is left in the temporary folder {tmp_path}/disk")


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_copy_of_standard_input_is_left(tmp_path, sent):
    (tmp_path / "endless.py").write_text(ENDLESS)
    (temporary := tmp_path / "temporary").mkdir()
    words = sys.executable, "-m", "bsp", "endless:Endless", "-", "--inline", "--interpreted"
    with open(TEN_PAGES) as edges:
        process = subprocess.Popen(words, cwd=tmp_path, stdin=edges, env=os.environ | {"TMPDIR": str(temporary)})
    while not list(tmp_path.glob("started-*")):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(sent)
    assert process.wait(30) in (-sent, 128 + sent)
    assert not os.listdir(temporary)


def test_an_old_ray_that_would_not_stay_on_loopback_is_not_started():
    done = python("import bsp, ray; ray.__version__ = '2.46.0'; ray.init = None; bsp.connect()")
    assert "inline=True" in done.stderr
    assert "address=" in done.stderr


@pytest.mark.parametrize("fails", [False, True])
def test_rays_logs_outlast_only_a_failure(fails):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # pytest's own is too long for Ray's sockets
        script = f"import bsp, os\nasync def run(peer): {fails} and os._exit(1)\nbsp.run_peers(run, peers=1)"
        done = python(script, RAY_TMPDIR=folder)
        kept = glob.glob(f"{folder}/ray/session_2*/logs/raylet.out")
        assert bool(kept) == bool(done.returncode) == (f"logs are kept in {folder}" in done.stderr) == fails
