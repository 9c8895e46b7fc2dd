"""The attributes that a program's `master` sets on `self`, which a restart must reset and a checkpoint must save."""

import contextlib
import copy
from typing import Any

from bsp.runtime import codec
from bsp.vertex.program import VertexProgram, overrides


class MasterState:
    def __init__(self, program: VertexProgram) -> None:
        self._original = self.program = program
        self._initial = _encoded(program) if overrides(program, "master") else {}

    def reset(self) -> None:
        """Start from the program as it was given, even if an earlier attempt changed one of its lists in place."""
        self.program = copy.copy(self._original)
        now = _encoded(self.program) if self._initial else {}
        self.restore({name: codec.loads(was) for name, was in self._initial.items() if now.get(name) != was})

    def changes(self) -> dict[str, Any]:
        """One that was assigned a value which cannot be encoded is included, so that saving it fails."""
        now, original = _encoded(self.program) if overrides(self.program, "master") else {}, _attributes(self._original)
        return {
            name: value
            for name, value in _attributes(self.program).items()
            if now.get(name) != self._initial.get(name) or (name not in now and value is not original.get(name))
        }

    def restore(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            object.__setattr__(self.program, name, copy.deepcopy(value))  # decoded arrays are read-only


def _attributes(program: VertexProgram) -> dict[str, Any]:
    return getattr(program, "__dict__", {})


def _encoded(program: VertexProgram) -> dict[str, bytes]:
    encoded = {}
    for name, value in _attributes(program).items():
        with contextlib.suppress(TypeError, OverflowError, ValueError):
            encoded[name] = codec.dumps(value)
    return encoded
