"""Times whole processes and finds their peak memory."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

PEERS = Path(__file__).with_name("peers")
BSP = [sys.executable, "-m", "bsp"]
# Some machines pin an old BLAS kernel, which slows the peers, or keep no bytecode, which slows an editable install.
_HANDICAPS = "OPENBLAS_", "PYTHONDONTWRITEBYTECODE"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(_HANDICAPS)}


def peer(script, *arguments):
    return [sys.executable, PEERS / f"{script}.py", *arguments]


def run(command, timeout=None):
    """Seconds from start to exit, and standard output."""
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=ENVIRONMENT, capture_output=True, text=True, timeout=timeout)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return seconds, done.stdout


def reported(command, timeout=None):
    """The JSON that a script prints last."""
    return json.loads(run(command, timeout)[1].splitlines()[-1])


def in_turns(commands, rounds):
    """The median seconds of each command. They take turns, so that a slow spell falls on all of them."""
    times = [{name: run(command)[0] for name, command in commands.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in times) for name in commands}


def peak_bytes(command):
    """The peak of the summed proportional set sizes of a process and its descendants.

    That counts shared pages, such as Ray's object store, once. Sampling slows a process, so this run is not timed.
    Samples miss a brief peak, so no less is reported than the kernel's record for any one process.
    """
    peak = 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(list(map(str, command)), env=ENVIRONMENT, stdout=log, stderr=log)
        while process.poll() is None:
            total = 0
            with contextlib.suppress(psutil.Error):
                for member in [process, *process.children(recursive=True)]:
                    with contextlib.suppress(psutil.Error):
                        total += member.memory_full_info().pss
                        peak = max(peak, resident_peak(member.pid))
            peak = max(peak, total)
            time.sleep(0.01)
        if process.returncode:
            log.seek(0)
            raise SystemExit(log.read().decode()[-2000:])
    return peak


def watched(command):
    """Seconds, and the peak of anonymous and shared memory over a process and its descendants.

    That leaves out the pages of files, which the system drops when it needs the room. It is cheap enough to be timed.
    """
    peak, started = 0, time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(list(map(str, command)), env=ENVIRONMENT, stdout=log, stderr=log)
        members, turns = [process], 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                members, turns = members if turns % 50 else [process, *process.children(recursive=True)], turns + 1
                status = "".join(Path(f"/proc/{member.pid}/status").read_text() for member in members)
                peak = max(peak, 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status))))
            time.sleep(0.01)
        if process.returncode:
            log.seek(0)
            raise SystemExit(log.read().decode()[-2000:])
    return time.perf_counter() - started, peak


def resident_peak(pid="self"):
    """The most bytes that a process has held, by the kernel's record; 0 once it has ended."""
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return 1024 * int(found[1])
    return 0


def require(agreed, message):
    if not agreed:
        raise SystemExit(f"the answers differ: {message}")
