"""Finds the Ray to use: the caller's, a named one, or else a private one on this machine."""

import logging
import os
import signal
import sys
import threading

from bsp.errors import BspError, InputError

_connecting = threading.Lock()
_spellings: dict[str, str] = {}
"""From an address as it was given to the one that Ray made of it."""


def is_in_a_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def is_provided() -> bool:
    """Whether the surroundings have chosen a Ray already."""
    is_running = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    return is_running or is_in_a_job() or bool(os.environ.get("RAY_ADDRESS"))


def connect(address: str | None = None) -> None:
    """Make sure that Ray is initialised. Call this before using Ray Data, if no graph is open yet.

    A Ray that you have initialised is used as it is, and never shut down. A private one ends with the process.

    Args:
        address: A cluster, or "local" for a private Ray. By default `RAY_ADDRESS`, or else a private one.
    """
    import ray

    with _connecting:
        if not ray.is_initialized():
            handler = signal.getsignal(signal.SIGTERM)
            _initialise(address := address or os.environ.get("RAY_ADDRESS") or "local")
            if callable(handler) and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, handler)  # Ray has replaced it with its own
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

    from bsp.runtime import local_ray

    if address == "local":
        return local_ray.start()
    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except ValueError as error:
        raise InputError(f"{address} is not the address of a Ray cluster: {error}") from error
    except ConnectionError as error:
        raise BspError(f"cannot reach Ray at {address}: {error}") from error
