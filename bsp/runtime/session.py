"""Finds the Ray to use: the caller's, a named one, or else a private one on this machine."""

import atexit
import contextlib
import logging
import os
import secrets
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any
from unittest import mock

from bsp.errors import BspError, InputError

_LEAST_FREE_BYTES = 1 << 20

_sole_user = False
_connecting = threading.Lock()
_spellings: dict[str, str] = {}
"""From an address as it was given to the one that Ray made of it."""

_IDLE_AGENT = subprocess.list2cmdline(
    [
        sys.executable,
        "-S",
        "-c",
        "import os, time\nraylet = os.getppid()\nwhile os.getppid() == raylet: time.sleep(0.2)",
    ]
)


def declare_sole_user() -> None:
    """Promise that only peers will run on a private Ray, which then needs no runtime environments or log monitor."""
    global _sole_user
    _sole_user = True


def connect(address: str | None = None) -> None:
    """Make sure that Ray is initialised. A private Ray serves every later graph, and ends with the process."""
    import ray

    with _connecting:
        if not ray.is_initialized():
            _initialise(address := address or os.environ.get("RAY_ADDRESS") or "local")
            _spellings[address] = ray.get_runtime_context().gcs_address
        elif address not in (None, "auto") and not _is_connected_to(address):
            raise InputError(f"this process already uses another Ray, so it cannot connect to {address}")


def _is_connected_to(address: str) -> bool:
    import ray

    context = ray.get_runtime_context()
    if context.gcs_address in (address, _spellings.get(address)):
        return True
    # Ray replaces a name for this machine with the node's own address.
    (host, _, port), node = address.rpartition(":"), ray.util.get_node_ip_address()
    return host in ("localhost", "127.0.0.1") and context.gcs_address == f"{node}:{port}"


def _initialise(address: str) -> None:
    import ray

    if address == "local":
        try:
            _require_temporary_space()
            return _on_a_lasting_thread(_start_private)
        except (OSError, RuntimeError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise BspError(f"cannot start Ray: {reason}. Set TMPDIR to another folder, or pass --inline") from error
    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except ValueError as error:
        raise InputError(f"{address} is not the address of a Ray cluster: {error}") from error
    except ConnectionError as error:
        raise BspError(f"cannot reach Ray at {address}: {error}") from error


def _require_temporary_space() -> None:
    """On a full disk Ray waits half a minute for a file that it could not write."""
    folder = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    if os.path.isdir(folder) and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise OSError(f"no space is left in the temporary folder {folder}")


def _on_a_lasting_thread(start: Callable[[], None]) -> None:
    """Linux ends Ray's processes when the thread that started them ends, as a server's request thread soon would."""
    if threading.current_thread() is threading.main_thread():
        return start()
    outcome: Future[None] = Future()

    def start_and_stay() -> None:
        try:
            start()
            outcome.set_result(None)
        except BaseException as error:
            return outcome.set_exception(error)
        threading.Event().wait()

    threading.Thread(target=start_and_stay, daemon=True).start()
    return outcome.result()


def _start_private() -> None:
    import ray

    with _loopback_only(), _without_unused_services():
        context = ray.init(
            address="local",
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=not _sole_user,
            _system_config={
                "enable_metrics_collection": False,
                "task_events_report_interval_ms": 0,
                "free_objects_period_milliseconds": 0,
                "worker_niceness": 0,
            },
        )
    atexit.register(_stop_private, context.address_info["session_dir"])


def _stop_private(session_folder: str) -> None:
    import ray

    node = ray._private.worker._global_node
    if node and node.get_session_dir_path() == session_folder:  # else the caller has since started its own
        ray.shutdown()
    shutil.rmtree(session_folder, ignore_errors=True)


@contextlib.contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """Set these variables for a while. Others are left alone, since other threads may be using them."""
    earlier = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in earlier.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextlib.contextmanager
def _loopback_only() -> Iterator[None]:
    """By default Ray listens on every interface, writes a token to the home folder and asks cloud metadata servers."""
    from ray._private import node, ray_constants
    from ray._private.accelerators import tpu
    from ray._raylet import AuthenticationTokenLoader

    settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    if not AuthenticationTokenLoader.instance().has_token(ignore_auth_mode=True):
        AuthenticationTokenLoader.instance().reset_cache()
        settings["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    with (
        _environment(settings),
        mock.patch.multiple(ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False),
        mock.patch.object(node.Node, "start_api_server"),
        mock.patch.object(tpu, "_get_tpu_metadata", return_value=None),
    ):
        yield


@contextlib.contextmanager
def _without_unused_services() -> Iterator[None]:
    """The autoscaler's monitor and the raylet's agents are most of the time that Ray takes to start and to stop."""
    from ray import _raylet
    from ray._private import node, services, utils, worker

    agent_ports = {
        "--dashboard_agent_command": [
            _raylet.METRICS_AGENT_PORT_NAME,
            _raylet.METRICS_EXPORT_PORT_NAME,
            _raylet.DASHBOARD_AGENT_LISTEN_PORT_NAME,
        ]
    }
    unused_services = {"start_monitor": mock.DEFAULT}
    if _sole_user:
        agent_ports["--runtime_env_agent_command"] = [_raylet.RUNTIME_ENV_AGENT_PORT_NAME]
        unused_services["start_log_monitor"] = mock.DEFAULT
    start_process = services.start_ray_process

    def start_with_idle_agents(command: list[str], *args: Any, **kwargs: Any) -> Any:
        options = dict(word.split("=", 1) for word in command if "=" in word)
        for agent in agent_ports.keys() & options.keys():
            # The raylet insists on a living agent, and waits for its ports. Ray writes -1 for a port not in use.
            command[command.index(f"{agent}={options[agent]}")] = f"{agent}={_IDLE_AGENT}"
            for port in agent_ports[agent]:
                _raylet.persist_port(options["--session_dir"], options["--node_id"], port, -1)
        return start_process(command, *args, **kwargs)

    with (
        mock.patch.multiple(node.Node, **unused_services),
        mock.patch.object(services, "start_ray_process", start_with_idle_agents),
        # Ray's own notices, such as that there are more actors than CPUs. Failures reach us as exceptions.
        mock.patch.object(worker, "listen_error_messages") if _sole_user else contextlib.nullcontext(),
        mock.patch.object(node, "wait_for_persisted_port", partial(node.wait_for_persisted_port, poll_interval_ms=2)),
        mock.patch.object(utils, "get_dashboard_dependency_error", return_value="not needed"),
    ):
        yield
