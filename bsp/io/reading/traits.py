"""What must be known of an input before it is read."""

from typing import NamedTuple

from bsp.io.reading.files import InputFile


class Traits(NamedTuple):
    description: str
    has_weights: bool = False
    undirected: bool = False

    def require_of(self, file: InputFile, own: "Traits", weighted: bool) -> None:
        """Refuse a file whose own header contradicts that of the input's first."""
        if weighted and not own.has_weights:
            raise file.error("has no weights, unlike the first file")
        if own.undirected != self.undirected:
            raise file.error(f"is {'undirected' if own.undirected else 'directed'}, unlike the first file")
