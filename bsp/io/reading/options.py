"""What the user said about the input."""

from dataclasses import dataclass
from typing import Literal

from bsp.errors import InputError
from bsp.messages import quote

DOCUMENT_FORMATS = "graphml", "gexf", "gml"
FormatName = Literal[
    "edges", "ranked", "adjacency", "mtx", "dimacs", "tve", "giraph", "sif", "parquet", "graphml", "gexf", "gml"
]
Whether = Literal["always", "never"]
IdKind = Literal["text"]


@dataclass(frozen=True)
class Options:
    """`bsp.read` documents them. None, or no columns, means that the reader decides from a sample."""

    format: FormatName | None = None
    columns: tuple[str, ...] = ()
    header: bool | None = None
    encoding: str | None = None
    quotes: Whether | None = None
    comments: Whether | None = None
    ids: IdKind | None = None
    undirected: bool = False
    directed: bool = False
    bipartite: bool = False
    weighted: bool | None = None
    """True demands weights, and False leaves them unread."""
    weight: str | None = None
    edge_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.columns) not in (0, 2, 3) or not all(self.columns):
            raise InputError(f"--columns takes SOURCE,TARGET[,WEIGHT], not {quote(','.join(self.columns))}")
        if self.columns and self.format not in (None, "edges", "parquet"):
            raise InputError(f"--columns applies to edge lists and Parquet, not to --format {self.format}")
        if self.weight is not None and len(self.columns) == 3:
            raise InputError("--weight and --columns both name the weights; give only one of them")
        if taken := {"source", "target", "weight"}.intersection(self.edge_columns):
            name = min(taken)
            raise InputError(f"--edge-columns names the columns besides the source, target and weight, not {name!r}")
        if self.directed and self.undirected:
            raise InputError("--directed and --undirected contradict each other")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {quote(str(self.encoding))} is no known text encoding") from None
