"""In a checkout, loads the top-level folder `algorithms/` as the package `bsp.algorithms`.

A wheel holds that folder in place of this file (see `hatch_build.py`).
"""

import importlib.util
import sys
from pathlib import Path

_spec = importlib.util.spec_from_file_location(__name__, Path(__file__).resolve().parents[1] / "algorithms/__init__.py")
assert _spec and _spec.loader
sys.modules[__name__] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
