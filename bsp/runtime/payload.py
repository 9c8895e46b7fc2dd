"""Encoded values on their way: all that one peer sends another in a superstep, or a report or reply at a barrier."""

from typing import Any

import numpy as np

from bsp.runtime import codec


class Payload:
    def __init__(self, messages: list[bytes] | None = None, buffers: list[np.ndarray] | None = None) -> None:
        self.messages, self.buffers = messages or [], buffers or []
        self.is_borrowed = False
        """Whether the sender may change the buffers after the barrier."""
        self.unencoded: Any = None
        """A further value, in a payload that stays on its host."""

    @classmethod
    def of(cls, *values: Any, copy: bool = False) -> "Payload":
        payload = cls()
        payload.messages = [codec.encode(value, payload.buffers, copy) for value in values]
        return payload

    def add(self, value: Any, copy: bool) -> int:
        """Returns how many bytes it takes."""
        before = len(self.buffers)
        self.messages.append(message := codec.encode(value, self.buffers, copy=copy))
        return len(message) + sum(map(len, self.buffers[before:]))

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.messages)) + sum(map(len, self.buffers))

    def message(self, position: int) -> Any:
        return codec.decode(self.messages[position], self.buffers)

    def open(self) -> list[Any]:
        return [codec.decode(message, self.buffers) for message in self.messages]
