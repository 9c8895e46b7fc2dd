"""However the replacement of a folder ends, one whole result is on disk, and no mixture is read as a graph."""

import contextlib
import fcntl
import itertools
import os
import re
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import bsp
from bsp.algorithms import pagerank
from bsp.io import mounts
from bsp.io.writing.folders import Folder
from bsp.io.writing.outputs import open_output
from tests.object_store import is_copy_to


@contextlib.contextmanager
def ring(step, partitions):
    """A result that reads back as a graph. With any `step`, its parts have the same sizes."""
    edges = [(10 + vertex, 10 + (vertex + step) % 12) for vertex in range(12)]
    with bsp.read(edges, inline=True, partitions=partitions) as graph:
        yield pagerank(graph, iterations=0, links=True)


def step_of(location):
    with bsp.read(location, inline=True, partitions=2) as graph:
        links = graph.vertices.with_links().to_dict("links")
    assert len(links) == 12
    (step,) = {(target - source) % 12 for source, (target,) in links.items()}
    return step


def whole_step(folder, uri=str):
    """The result in a folder, or else in the place that the refusal names."""
    try:
        return step_of(uri(folder)), False
    except bsp.InputError as error:
        (staging, *_) = re.findall(r"/(_staging-\w+)", str(error).partition("half replaced")[2])
        return step_of(uri(f"{folder}/{staging}")), True


@pytest.mark.parametrize("new_partitions", [2, 3, 4])
def test_a_kill_at_any_moment_leaves_a_whole_result(tmp_path, new_partitions):
    """A copy of the folder after each call in the writer is what a kill there would leave."""
    folder, copies = tmp_path / "out", {}

    def copy_if_changed(frame, event, _):
        if "/io/writing/" in frame.f_code.co_filename:
            state = tuple((path, path.is_file() and path.read_bytes()) for path in sorted(folder.rglob("*")))
            if state not in copies:
                copies[state] = shutil.copytree(folder, tmp_path / f"killed-{len(copies)}")
            return copy_if_changed

    with ring(1, 3) as old, ring(2, new_partitions) as new:
        old.write(folder)
        sys.settrace(copy_if_changed)
        try:
            new.write(folder, overwrite=True)
        finally:
            sys.settrace(None)
        outcomes = [outcome for outcome, _ in itertools.groupby(map(whole_step, copies.values()))]
        assert outcomes == [(1, False), (2, True), (2, False)]
        for killed in copies.values():
            new.write(killed, overwrite=True)
            assert [name for name in os.listdir(killed) if name.startswith("_")] == ["_SUCCESS"]
            assert step_of(killed) == 2


def test_two_ctrl_cs_keep_the_new_result_and_no_way_of_naming_the_parts_reads_the_mixture(
    tmp_path, monkeypatch, caplog
):
    def replace(source, target):
        if target.endswith("part-00001.tsv"):
            raise KeyboardInterrupt
        os.rename(source, target)

    with ring(1, 3) as old, ring(2, 3) as new:
        old.write(folder := tmp_path / "out")
        monkeypatch.setattr(os, "replace", replace)
        with pytest.raises(KeyboardInterrupt):
            new.write(folder, overwrite=True)
    assert step_of(re.search(r"is whole in (\S+)", caplog.text)[1]) == 2
    for location in (folder, tmp_path, folder / "part-*", sorted(folder.glob("part-*"))):
        with pytest.raises(bsp.InputError, match="out is half replaced"):
            step_of(location)


def test_of_two_local_writers_one_wins_whole(tmp_path):
    with ring(1, 9) as one, ring(2, 5) as other, ThreadPoolExecutor() as pool:
        one.write(tmp_path)
        for _ in range(60):
            list(pool.map(lambda result: result.write(tmp_path, overwrite=True), (one, other)))
            assert len(os.listdir(tmp_path)) == {1: 10, 2: 6}[step_of(tmp_path)]


def test_the_staging_folder_of_another_machine_is_deleted_only_when_it_is_old(tmp_path, monkeypatch):
    folder, boot_id = tmp_path / "out", tmp_path / "boot_id"
    boot_id.write_text("another")
    with ring(1, 2) as result:
        with monkeypatch.context() as elsewhere:
            elsewhere.setattr(fcntl, "flock", lambda *_: None)  # as NFS shows another machine's locks
            elsewhere.setattr(mounts, "BOOT_ID", boot_id)
            writing = open_output(folder)[0].staging()
            staging = writing.__enter__().path
        result.write(folder, overwrite=True)
        assert os.path.isdir(staging)
        two_days_ago = time.time() - 2 * 24 * 3600
        os.utime(staging, (two_days_ago, two_days_ago))
        result.write(folder, overwrite=True)
        assert sorted(os.listdir(folder)) == ["_SUCCESS", "part-00000.tsv", "part-00001.tsv"]


def test_a_live_staging_folder_stays_where_locks_do_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    with ring(1, 2) as result, open_output(tmp_path)[0].staging() as staging:
        result.write(tmp_path)
        assert os.path.isdir(staging.path)


def test_ctrl_c_on_a_store_finishes_the_copies(store, monkeypatch):
    def interrupted_at_first(*arguments):
        if next(calls) == 0:
            raise KeyboardInterrupt
        publish(*arguments)

    calls, publish = itertools.count(), Folder._publish
    with ring(1, 3) as old, ring(2, 2) as new:
        old.write(store.uri("out"))
        monkeypatch.setattr(Folder, "_publish", interrupted_at_first)
        with pytest.raises(KeyboardInterrupt):
            new.write(store.uri("out"), overwrite=True)
    assert step_of(store.uri("out")) == 2
    assert store.names("out") == ["_SUCCESS", "part-00000.tsv", "part-00001.tsv"]


@pytest.mark.parametrize("change", [os.remove, lambda part: part.write_text(part.read_text().replace("21", "20"))])
def test_parts_that_differ_from_their_list_are_refused_until_it_is_deleted(tmp_path, change):
    with ring(1, 3) as result:
        result.write(tmp_path)
    change(tmp_path / "part-00002.tsv")
    with pytest.raises(bsp.InputError, match=r"not those that its _SUCCESS lists.*delete that file"):
        bsp.read(tmp_path, inline=True)
    (tmp_path / "_SUCCESS").unlink()
    bsp.read(tmp_path, inline=True, format="ranked").close()


def test_a_copy_that_fails_on_a_store_loses_nothing(store):
    with ring(1, 3) as old, ring(2, 3) as new:
        old.write(store.uri("out"))
        store.denies = lambda request: is_copy_to(request, "part-00001.tsv")
        with pytest.raises(bsp.BspError, match=rf"The new result is whole in s3://{store.bucket}/out/_staging-"):
            new.write(store.uri("out"), overwrite=True)
        assert whole_step("out", store.uri) == (2, True)
        store.denies = lambda request: False
        old.write(store.uri("out"), overwrite=True)
        assert whole_step("out", store.uri) == (1, False)


def test_a_writer_whose_parts_another_replaced_on_a_store_fails_and_keeps_its_result(store):
    def let_the_other_write_first(request):
        if is_copy_to(request, "part-00001.tsv"):
            store.denies = lambda request: False
            other._rows.write(*others_output)

    others_output = open_output(store.uri("out"), overwrite=True)  # Arrow makes no new client during a request
    with ring(1, 3) as one, ring(2, 3) as other:
        store.denies = let_the_other_write_first
        with pytest.raises(bsp.BspError, match=r"another run wrote to .* at the same time"):
            one.write(store.uri("out"), overwrite=True)
    assert whole_step("out", store.uri) == (1, True)


def test_permissions_on_a_prefix_are_enough(store):
    def is_outside(request):
        """A request to delete several objects is judged by their keys, and a listing by its prefix."""
        key = request.path.removeprefix(f"/{store.bucket}").lstrip("/") or request.args.get("prefix", "")
        return "delete" not in request.args and not key.startswith("team")

    store.denies = is_outside
    options = {"checkpoint_dir": store.uri("team/saved"), "checkpoint_every": 1}
    with bsp.read([(1, 2)], inline=True, partitions=1, **options) as graph:
        pagerank(graph, iterations=2).write(store.uri("team/out"))
    assert store.names("team/out") == ["_SUCCESS", "part-00000.tsv"]


@pytest.mark.parametrize("output", ["out", "out.tsv"])
@pytest.mark.parametrize(
    "denies", [lambda r: is_copy_to(r, ""), lambda r: r.method == "DELETE"], ids=["copy", "delete"]
)
def test_a_missing_permission_is_found_before_the_run(store, output, denies):
    store.denies = denies
    with pytest.raises(bsp.InputError, match=r"cannot write.*ACCESS_DENIED"):
        open_output(store.uri(output))
