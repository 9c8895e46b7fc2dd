"""The time left, where standard error is no terminal."""

from types import SimpleNamespace

import pytest

import bsp
from bsp.cli import progress


def lines_for(reports, monkeypatch, capsys):
    """`reports` are (seconds since the start, fraction done), one at each barrier."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def program(peer):
        for clock.now, done in reports:
            peer.report_progress(done)
            await peer.sync()

    with bsp.read([(1, 2)], inline=True, partitions=1, progress=progress.Progress("bsp").superstep) as graph:
        graph.run_peers(program)
    return capsys.readouterr().err.splitlines()


def test_the_time_left_is_printed_now_and_then(monkeypatch, capsys):
    lines = lines_for([(2, 0), (7, 0.01), (12, 0.02), (13, 0.02), (17, 0.03), (252, 0.5)], monkeypatch, capsys)
    assert lines == ["2.0% done, about 0:08:10 left", "50.0% done, about 0:04:10 left"]


def test_a_restart_begins_a_new_estimate(monkeypatch, capsys):
    lines = lines_for([(0, 0), (1, 0.5), (5, 0), (15, 0.5)], monkeypatch, capsys)
    assert lines == ["50.0% done, about 0:00:10 left"]


def test_progress_must_be_a_fraction(monkeypatch, capsys):
    with pytest.raises(bsp.ProgramError, match="from 0 to 1, not 50"):
        lines_for([(0, 50)], monkeypatch, capsys)
