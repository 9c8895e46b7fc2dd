"""With BSP_CHECK_BOUNDS, each way of leaving an array is an exception at its line. Without it, no test is compiled."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import bsp
from bsp.jit.primitives import borrow

KERNELS = """
import json, numpy as np, bsp
from bsp.jit.primitives import *

def access(values, way, at):
    pointer, bytes_ = borrow(values), values.view(np.uint8)
    if way == "array": return values[at]
    if way == "read": return pointer[at]
    if way == "write": pointer[at] = 5
    if way == "advance": return advance(pointer, 100)[at - 100]
    if way == "retyped": return pointer_like(values, np.int32(0))[2 * at + 1]
    if way == "address": return pointer_at(values.ctypes.data, 4, 0)[at]
    if way == "stack": return pointer_like(on_stack((1, 2, 3, 4)), 0)[at]
    if way == "member": return member(advance(pointer_like(values, (0, 0)), at // 2), 1)[0]
    if way == "span": return span(pointer, at, at + 1).sum()
    if way == "view": return view(advance(pointer, at), (1, 1), False).sum()
    if way == "word": return np.int64(load_word(bytes_, 8 * at - (at == 4) * 7))
    return 0

@bsp.kernel
def attempt(values, way, at):
    return access(values, way, at)

def outcome(way, at):
    try:
        attempt(np.arange(8)[2:6], way, at)
    except IndexError as error:
        return int(error.__notes__[0].rpartition(" line ")[2])

ways = "array read write advance retyped address stack member span view word".split()
print(json.dumps({way: [outcome(way, at) for at in (-5, 0, 3, 4)] for way in ways}))
"""


def test_each_bad_access_is_an_exception_at_its_line(tmp_path):
    (script := tmp_path / "kernels.py").write_text(KERNELS)
    done = subprocess.run([sys.executable, script], env=os.environ | {"BSP_CHECK_BOUNDS": "1"}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    lines = {line.split('"')[1]: number for number, line in enumerate(KERNELS.split("\n"), 1) if "if way" in line}
    assert json.loads(done.stdout) == {way: [line, None, None, line] for way, line in lines.items()}


@pytest.mark.skipif(bool(os.environ.get("BSP_CHECK_BOUNDS")), reason="the mode is on")
def test_it_costs_nothing_when_it_is_off():
    @bsp.kernel
    def beyond(values):
        return borrow(values)[3] + values[3]

    assert beyond(np.arange(8)[:2]) == 6


@pytest.mark.parametrize("values", [np.arange(8)[::2], np.ones((2, 3), order="F")], ids=["strided", "by column"])
def test_an_array_with_gaps_cannot_become_a_pointer(values):
    @bsp.kernel
    def second(values):
        return borrow((1, values))[1][1]

    with pytest.raises(Exception, match="a pointer needs a contiguous array"):
        second(values)
