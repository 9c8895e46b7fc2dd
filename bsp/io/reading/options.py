"""What the user said about the input."""

from dataclasses import dataclass

from bsp.errors import InputError
from bsp.io.reading.formats import FORMATS
from bsp.io.reading.messages import quote


@dataclass(frozen=True)
class Options:
    """None, or no columns, leaves the matter to the sample."""

    format: str | None = None
    columns: tuple[str, ...] = ()
    header: bool | None = None
    encoding: str | None = None
    undirected: bool = False
    weighted: bool | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format takes one of {', '.join(FORMATS)}, not {quote(str(self.format))}")
        if len(self.columns) not in (0, 2, 3) or not all(self.columns):
            raise InputError(f"--columns takes SOURCE,TARGET[,WEIGHT], not {quote(','.join(self.columns))}")
        if self.columns and self.format not in (None, "edges", "parquet"):
            raise InputError(f"--columns applies to edge lists and Parquet, not to --format {self.format}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {quote(str(self.encoding))} is no known text encoding") from None
