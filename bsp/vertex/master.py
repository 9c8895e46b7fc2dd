"""The object that a program's `master` or `plan` gets on the driver, between two supersteps."""

from typing import Any

from bsp.vertex.fields import FieldView


class Master:
    """What a program's `master` or `plan` sees after each superstep, and how it steers the run.

    Example:
        >>> class Count(bsp.VertexProgram):
        ...     aggregators = bsp.Aggregators(edges=bsp.Sum(int))
        ...
        ...     def compute(self, v, incoming):
        ...         v.aggregate("edges", v.out_degree)
        ...
        ...     def master(self, m):
        ...         print(m.superstep, m.aggregated.edges)
        ...         m.halt()
        >>> graph.run(Count(), interpreted=True).converged
        0 4
        True
    """

    def __init__(self, num_vertices: int, aggregated: FieldView, shared: FieldView) -> None:
        self._halted = self._wake_all = False
        self.superstep: int = -1
        """The superstep that has just ended, or -1 before a plan's first."""
        self.num_vertices: int = num_vertices
        """How many vertices the graph has."""
        self.idle: bool = False
        """Whether the halting rule is met. A run without a plan then ends, unless `wake_all` is called."""
        self.aggregated: Any = aggregated
        """The aggregators, as attributes. A value assigned here is what vertices read next. Ids appear as numbers."""
        self.shared: Any = shared
        """The values declared by `Shared`, as attributes that can be assigned."""

    def halt(self) -> None:
        """End the run before another superstep. It counts as converged."""
        self._halted = True

    def wake_all(self) -> None:
        """Run every vertex in the next superstep, whatever it voted, and even if it has finished."""
        self._wake_all = True
