"""What a `master` or a `plan` sets on `self`. A restart resets it, and a checkpoint saves a master's."""

import contextlib
import copy
from typing import Any

from bsp.runtime import codec
from bsp.vertex.program import VertexProgram, has_plan, overrides


class MasterState:
    def __init__(self, program: VertexProgram) -> None:
        self._original = self.program = program
        self._initial = _encoded(program) if overrides(program, "master") or has_plan(program) else {}

    def reset(self) -> None:
        """Start from the program as it was given, even if an earlier attempt changed one of its lists in place."""
        self.program = copy.copy(self._original)
        now = _encoded(self.program) if self._initial else {}
        self.restore({name: codec.loads(was) for name, was in self._initial.items() if now.get(name) != was})

    def changes(self) -> dict[str, Any]:
        """One that was assigned a value which cannot be encoded is included, so that saving it fails."""
        if not overrides(self.program, "master"):
            return {}
        now, original = _encoded(self.program), _attributes(self._original)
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
