"""Mangled files give a graph or one clear line, and no kernel strays outside an array.

Run this module with a seed and a number of rounds to fuzz for longer.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import get_args

from bsp.errors import InputError
from bsp.io.reading.options import FormatName
from tests.io.reading.readback import plan, plan_vertices, read_graph

SEEDS = [
    b"# pairs\n1 2\n1 3\n20 123456789012\n",
    b'source,target,weight,type\n"a,""b",c,0.5,Directed\nc,d,1e-3,Undirected\n',
    b"from;to;weight\r\na;b;0,5\r\nb;c;12345678901234567,5\r\n",
    b"id\trank\tlinks\n1\t1.0\t2,3\n2\t0.5\n",
    b"A B C 0.5\nB A 0.25\n",
    b"1 2 3\n2\n3 1\n",
    b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 .5\n3 1 2\n",
    b"c roads\np sp 3 2\na 1 2 7\na 2 3 1\n",
    b"t 2 1\nv 0 x\nv 1 y\ne 0 1\n",
    b'[0,0,[[1,1],["a",3]]]\n[1,0.5,[]]\n',
    b"a pp b c\nb pd a\nlone\n",
    b'"_id","_labels","n","_start","_end","_type"\n"0",":A","1",,,\n"1",":B","",,,\n,,,"0","1","T"\n',
    b"a b {'weight': 2.5}\nb c {}\n",
]
PIECES = [bytes([byte]) for byte in b' \t,;"\r\n#%[]-+.e019a\0\xc2\xff'] + [b"\xc2\xa0", b"\xef\xbb\xbf", b"9" * 20]
OPTIONS = [{}] * 12 + [{"format": name} for name in get_args(FormatName)]
OPTIONS += [{"header": True}, {"header": False}, {"weighted": True}, {"columns": ["3", "1"]}, {"encoding": "gbk"}]


def mangle(rng):
    data = bytearray(rng.choice(SEEDS))
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at = rng.randint(0, len(data))
        data[at : at + rng.choice([0, 0, 1, 3, 100])] = b"".join(rng.choices(PIECES, k=rng.randrange(3)))
    return bytes(data)


def outcome(path, options, shares, block_bytes):
    try:
        source = plan_vertices([path]) if options is None else plan([path], **options)
        return repr(read_graph(source, shares, block_bytes))
    except InputError as error:
        assert str(error).isprintable() and path in str(error), error
        return None


def fuzz(seed, rounds):
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/graph"
        for _ in range(rounds):
            data, options = mangle(rng), rng.choice([*OPTIONS, None, None, None])
            Path(path).write_bytes(data)
            try:
                assert outcome(path, options, 1, 4096) == outcome(path, options, rng.randint(2, 4), rng.randint(1, 30))
            except Exception as error:
                error.add_note(f"reading {data!r} with {options}")
                raise


def test_mangled_files_with_bounds_checks():
    # Bounds checks are fixed when Numba is imported, so they need a process of their own.
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    command = [sys.executable, "-m", "tests.io.reading.test_fuzzing", "1", "3000"]
    run = subprocess.run(command, cwd=Path(__file__).parents[3], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


if __name__ == "__main__":
    fuzz(*map(int, sys.argv[1:]))
