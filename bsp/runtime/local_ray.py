"""Starts a private Ray on this machine, which stays on loopback, contacts nothing and ends with the process.

By default Ray listens on every interface, writes a token to the home folder and asks cloud metadata servers. It has no
public settings against that, so four of its attributes are replaced while it starts.
"""

import atexit
import contextlib
import logging
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Iterator, MutableMapping
from concurrent.futures import Future
from typing import Any

import ray

from bsp.errors import BspError

OLDEST_SAFE_VERSION = 2, 47
"""Older ones cannot be kept on loopback on Linux."""
_LEAST_FREE_BYTES = 1 << 20

log = logging.getLogger(__name__)
_keeps_logs = False


def start() -> None:
    if tuple(map(int, ray.__version__.split(".")[:2])) < OLDEST_SAFE_VERSION:
        raise BspError(
            f"a private Ray {ray.__version__} would listen on every network interface. Pass --inline to run without"
            " Ray, or --address to join a cluster, or install Ray 2.47 or later"
        )
    outcome: Future[None] = Future()
    try:
        folder = os.environ.get("RAY_TMPDIR") or (sys.platform == "linux" and os.environ.get("TMPDIR")) or "/tmp"
        if os.path.isdir(folder) and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
            raise OSError(f"no space is left in the temporary folder {folder}")  # Ray would wait half a minute
        if threading.current_thread() is threading.main_thread():
            return _start()
        threading.Thread(target=_start_and_stay, args=[outcome], daemon=True).start()
        outcome.result()
    except (OSError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise BspError(f"cannot start Ray: {reason}. Set RAY_TMPDIR to another folder, or pass --inline") from error


def keep_logs() -> None:
    """Something has failed, so the session's folder is not deleted at exit."""
    global _keeps_logs
    _keeps_logs = True


def _start_and_stay(outcome: Future[None]) -> None:
    """Linux ends Ray's processes when the thread that started them ends, as a server's request thread soon would."""
    try:
        _start()
    except BaseException as error:
        return outcome.set_exception(error)
    outcome.set_result(None)
    threading.Event().wait()


def _start() -> None:
    from ray._private import node, ray_constants
    from ray._private.accelerators import tpu

    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_worker_niceness": "0"}
    if loader := getattr(ray._raylet, "AuthenticationTokenLoader", None):  # from Ray 2.52
        variables |= {"RAY_AUTH_TOKEN": secrets.token_hex(32)} if _lacks_token() else {}
        loader.instance().reset_cache()
    with (
        _replaced(os.environ, variables),
        _replaced(vars(ray_constants), {"ENABLE_RAY_CLUSTER": False, "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False}),
        _replaced(vars(tpu), {"_get_tpu_metadata": lambda key: None}),
        contextlib.ExitStack() as restore,
    ):
        # Outside Linux, Ray moves this process to a new group, where Ctrl-C no longer reaches it. Its own processes
        # stay there, which lets them be ended together.
        restore.callback(_rejoin, os.getpgrp())
        restore.callback(setattr, node.Node, "start_api_server", node.Node.start_api_server)
        node.Node.start_api_server = lambda *args, **kwargs: None  # the process that asks which cloud this is
        context = ray.init(address="local", include_dashboard=False, logging_level=logging.ERROR)
    atexit.register(_stop, context.address_info["session_dir"])


def _rejoin(group: int) -> None:
    if os.getpgrp() != group:
        with contextlib.suppress(OSError):  # the old group has ended
            os.setpgid(0, group)


def _lacks_token() -> bool:
    named = {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys()
    return not named and not os.path.exists(os.path.expanduser("~/.ray/auth_token"))


def _stop(folder: str) -> None:
    node = ray._private.worker._global_node
    if node and node.get_session_dir_path() == folder:  # else the caller has since started its own
        for monitor in node.all_processes.get("monitor", ()):  # or Ray would wait a second for it, and then kill it
            monitor.process.kill()
        ray.shutdown()
    if _keeps_logs:
        log.warning("Ray's logs are kept in %s", os.path.join(folder, "logs"))
    else:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _replaced(mapping: MutableMapping[str, Any], values: dict[str, Any]) -> Iterator[None]:
    """Only these keys are restored, since other threads may be setting others."""
    earlier = {name: mapping[name] for name in values if name in mapping}
    mapping.update(values)
    try:
        yield
    finally:
        mapping.update(earlier)
        for name in values.keys() - earlier.keys():
            mapping.pop(name, None)
