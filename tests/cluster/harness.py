"""A Ray head, its workers and an S3 server, each on a host of its own. The tests are their client."""

import os
import re
import secrets
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bsp.jit import cache_folder
from tests.cluster.hosts import Network, address
from tests.graphs import ROOT

BUCKET = "s3://bucket"
PACKAGES = "bsp", "algorithms"
_HERE = Path(__file__).parent
_S3_PORT = 9000


class Cluster:
    """All hosts see `shared`, and each has its own `local`. None has bsp installed: jobs bring it along."""

    def __init__(self, folder, cpus=1):
        self.cpus = cpus
        """Of each node that is added."""
        self.shared, self.local, self.project = (folder / name for name in ("shared", "local", "project"))
        self._folder = folder
        for path in (self.shared, self.local, self.project, folder / "home", folder / "compiled"):
            path.mkdir()
        # Without this file, a head asks the clouds' metadata addresses where it is.
        (folder / "home" / "ray_bootstrap_config.yaml").write_text("{}")
        (folder / "home" / ".ray").mkdir()  # where `ray up` puts the cluster's token, on the client and the nodes
        (folder / "home" / ".ray" / "auth_token").write_text(secrets.token_hex(32))
        for package in PACKAGES:
            shutil.copytree(ROOT / package, self.project / package, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(_HERE / "programs.py", self.project)
        self._network = Network(_environment(folder))
        self.client = self._network.gateway
        self.nodes = []

    def start(self, workers):
        s3_log = self._folder / "s3.log"
        self.client.serve(sys.executable, "-m", "moto.server", "-H", self.client.address, "-p", _S3_PORT, log=s3_log)
        self.add_nodes(1)
        self.add_nodes(workers)
        self._s3("create")

    def add_nodes(self, count):
        hosts = [self._network.add_host() for _ in range(count)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._start_ray, hosts))
        self.nodes += hosts

    def _start_ray(self, host):
        host.shell(f"mount -t tmpfs none {self.local}; mount -t tmpfs none /dev/shm")
        host.shell(f"mount --bind {cache_folder.directory()} {self._folder / 'compiled'}")
        for package in PACKAGES:
            host.shell(f"mount -t tmpfs none {ROOT / package}")
        role = [f"--address={address(1)}:6379"] if self.nodes else ["--head", "--dashboard-host=127.0.0.1"]
        host.run(
            sys.executable,
            _HERE / "node.py",
            host.address,
            *role,
            f"--num-cpus={self.cpus}",
            "--object-store-memory=200000000",
        )

    def submit(self, *entrypoint):
        """Run a job by the README's commands, on the head in place of a tunnel to it. The output is the job's log."""
        (commands,) = re.findall(r"^export RAY_.*\nray job submit .*? -- ", (ROOT / "README.md").read_text(), re.M)
        return self.nodes[0].run("sh", "-c", f'{commands} "$@"', "sh", *entrypoint, folder=self.project, check=False)

    def upload(self, file, name):
        self._s3("copy", file, f"{BUCKET}/{name}")
        return f"{BUCKET}/{name}"

    def download(self, name, folder):
        self._s3("copy", f"{BUCKET}/{name}", folder)
        return folder

    def _s3(self, *arguments):
        self.client.run(sys.executable, _HERE / "s3.py", *arguments)

    def close(self):
        self._network.close()


def _environment(folder):
    """Made from nothing, so that no real credentials or cluster address can get in."""
    return {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "local"),
        "BSP_CACHE_DIR": str(folder / "compiled"),
        "AWS_ENDPOINT_URL": f"http://{address(254)}:{_S3_PORT}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_worker_niceness": "0",  # or on a busy machine they would wait for everything else
        "PYTHONUNBUFFERED": "1",
        # By default a silent host is declared dead after a minute.
        "RAY_health_check_period_ms": "500",
        "RAY_health_check_timeout_ms": "2500",
        "RAY_health_check_failure_threshold": "3",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    } | {name: value for name, value in os.environ.items() if name == "PYTHONPYCACHEPREFIX"}
