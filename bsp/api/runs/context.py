"""What a graph and all that are derived from it share: the peers, and the options that `read` was given."""

import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from bsp.errors import InputError
from bsp.graph.budget.memory import MemoryOptions, parse_size
from bsp.io.inputs import Inputs
from bsp.io.remembered import Reading
from bsp.io.writing.locations import Location, rehearse, require_shared
from bsp.runtime.group import Group
from bsp.vertex.checkpoints import Checkpoints
from bsp.vertex.stats import Superstep


@dataclass(frozen=True)
class RunOptions:
    """What applies to every run on a graph, so that an algorithm need not pass it on."""

    interpreted: bool = False
    max_supersteps: int | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None
    checkpoint_every: int | None = None
    progress: Callable[[Superstep], None] | None = None
    memory: str | int | None = None
    spill_dir: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        require_positive("max_supersteps", self.max_supersteps)
        require_positive("checkpoint_every", self.checkpoint_every)
        if self.checkpoint_every and self.checkpoint_dir is None:
            raise InputError("--checkpoint-every needs --checkpoint-dir")
        self.memory_options(on_ray=False)

    def memory_options(self, on_ray: bool) -> MemoryOptions:
        folder = None if self.spill_dir is None else os.path.abspath(os.path.expanduser(self.spill_dir))
        return MemoryOptions(None if self.memory is None else parse_size(self.memory), folder, on_ray)


def require_positive(name: str, count: int | None) -> None:
    if count is not None and count < 1:
        raise InputError(f"{name} must be at least 1, not {count}")


class GraphContext:
    """The peers are freed by `close`, or when nothing refers to this any more."""

    def __init__(self, group: Group, inputs: Inputs, reading: Reading, options: RunOptions) -> None:
        self.group, self.inputs, self.reading, self.options = group, inputs, reading, options
        self._close_group = weakref.finalize(self, group.close)
        self.open_graphs: weakref.WeakSet[Any] = weakref.WeakSet()
        self.spent_checkpoints: list[Checkpoints] = []
        """Those of runs that converged, which are deleted on closing."""
        self.on_default_cap: Callable[[Any], None] | None = None
        """Called in place of raising `NotConvergedError`. The command writes the partial result, and exits with 3."""
        self.may_mention_weights, self.has_mentioned_spilling = True, False
        self.checkpoint_dir: Location | None = None
        self.spools: list[IO[bytes]] = []
        """Copies of the pipes that `with_edges` has read, which recovery may read again."""

    def open_checkpoint_dir(self) -> None:
        if self.options.checkpoint_dir is not None:
            self.checkpoint_dir = Location.of(self.options.checkpoint_dir)
            self.inputs.refuse_inside(self.checkpoint_dir)
            rehearse(self.checkpoint_dir, in_subfolder=True, copying=False)
            require_shared(self.checkpoint_dir, self.group)

    def close(self) -> None:
        self._close_group()
        while self.spent_checkpoints:
            self.spent_checkpoints.pop().delete()
