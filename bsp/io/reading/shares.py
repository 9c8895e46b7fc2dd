"""Which bytes of the input each peer reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Span(NamedTuple):
    """A share's stored bytes of one file. What cannot be cut goes to the span that holds its middle."""

    start: int
    stop: int

    def __contains__(self, offset: object) -> bool:
        return offset in range(self.start, self.stop)


def spans(sizes: Sequence[int], share: int, shares: int) -> Iterator[tuple[int, Span]]:
    """Cut the files, laid end to end, into equal shares. Yields each file that one share touches, by its index."""
    total = sum(sizes)
    start, stop = total * share // shares, total * (share + 1) // shares
    for index, size in enumerate(sizes):
        if max(start, 0) < min(stop, size):
            yield index, Span(max(start, 0), min(stop, size))
        start, stop = start - size, stop - size
