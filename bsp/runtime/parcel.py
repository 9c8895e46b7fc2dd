"""All that one peer sends another in one superstep."""

from typing import Any

import numpy as np

from bsp.runtime import codec


class Parcel:
    def __init__(self, messages: list[bytes] | None = None, buffers: list[np.ndarray] | None = None) -> None:
        self.messages = messages or []
        self.buffers = buffers or []

    @classmethod
    def of(cls, value: Any) -> "Parcel":
        parcel = cls()
        parcel.add(value, copy=False)
        return parcel

    @property
    def size(self) -> int:
        return sum(map(len, self.messages)) + sum(map(len, self.buffers))

    def add(self, value: Any, copy: bool) -> None:
        self.messages.append(codec.encode(value, self.buffers, copy=copy))

    def open(self) -> list[Any]:
        return [codec.decode(message, self.buffers) for message in self.messages]
