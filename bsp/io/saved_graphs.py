"""The format of a saved graph, which `docs/formats.md` specifies: a folder with an Arrow IPC file for each partition.

A file has one row, and each column is a list that holds one whole array, so the arrays are used where they are mapped.
Nothing is believed before the file's CRC-32 has been compared with the folder's `_SUCCESS` and its indices have been
checked, because kernels do not test bounds.
"""

import json
import posixpath
import re
import zlib
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.budget.storage import IN_MEMORY, Storage
from bsp.graph.building.batches import Batch, Traits, Validation, VertexBatch, share_bounds
from bsp.graph.building.derivation import Edges, Ends
from bsp.graph.columns import edge_columns
from bsp.graph.edges.adjacency import flaw_in_rows
from bsp.graph.partition_data import PartitionData
from bsp.io import mounts
from bsp.io.manifests import GRAPH_SUFFIX, PART, SUCCESS
from bsp.io.reading.files import InputFile
from bsp.io.reading.options import Options
from bsp.io.reading.source import with_options
from bsp.io.remembered import Reading
from bsp.messages import listing, printable, quote

VERSION = 2
_KEY = b"bsp"
_REQUEST_BYTES = 32 << 20
_VERTEX, _EDGE = "vertex:", "edge:"
_NAME = re.compile(rf"{PART}[0-9]+{re.escape(GRAPH_SUFFIX)}")
_TYPES = {"offsets": pa.int64(), "slots": pa.uint32(), "slot_numbers": pa.int64(), "weights": pa.float64()}
_FOR_TEXT = "format", "columns", "header", "encoding"


class Header(NamedTuple):
    """Every file's metadata, which is the same in all."""

    version: int
    bounds: list[int]
    """File i has the vertices numbered `bounds[i]:bounds[i + 1]`."""
    undirected: bool
    numeric_order: bool
    """Whether the ids are text that is sorted by its value as an integer."""
    reading: Reading

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"reading": self.reading.as_json()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Header":
        reading = Reading(is_known=False) if fields["version"] == 1 else Reading.from_json(fields["reading"])
        return cls(**{**fields, "reading": reading})


class SavedPart(NamedTuple):
    ids: pa.Array
    values: dict[str, pa.Array]
    offsets: np.ndarray
    slots: np.ndarray
    slot_numbers: np.ndarray
    weights: np.ndarray | None
    columns: dict[str, pa.Array]


def write_arrays(stream: Any, named: Mapping[str, np.ndarray | pa.Array], metadata: Mapping[str, Any]) -> None:
    lists = [arrays.to_lists(array, np.array([0, len(array)])) for array in named.values()]
    row = pa.RecordBatch.from_arrays(lists, list(named), metadata={_KEY: json.dumps(metadata)})
    with stream, pa.ipc.new_file(stream, row.schema, options=pa.ipc.IpcWriteOptions(allow_64bit=True)) as writer:
        writer.write_batch(row)


def read_arrays(content: pa.Buffer) -> tuple[dict[str, pa.Array], dict[str, Any]]:
    """The inverse of `write_arrays`, without a copy."""
    row = pa.ipc.open_file(content).get_batch(0)
    row.validate(full=True)
    return {name: row.column(name).values for name in row.schema.names}, json.loads(row.schema.metadata[_KEY])


def write_part(stream: Any, data: PartitionData, reading: Reading) -> None:
    edges, order = data.edges, data.text_order
    structure = {name: getattr(edges, name) for name in _TYPES if getattr(edges, name) is not None}
    values = {_VERTEX + name: column for name, column in data.columns.items()}
    columns = {_EDGE + name: column for name, column in edges.columns.items()}
    header = Header(VERSION, data.bounds.tolist(), data.undirected, bool(order and order.numeric), reading)
    write_arrays(stream, {"id": data.ids, **structure, **values, **columns}, header.as_json())


def is_among(files: list[InputFile]) -> bool:
    return any(_NAME.fullmatch(posixpath.basename(file.path)) for file in files)


def can_map(file: InputFile) -> bool:
    """Whether this process's mapping of the file would survive a save over it."""
    return file.is_local and mounts.is_on_own_disk(file.path)


@dataclass(frozen=True)
class SavedGraph:
    """As a source, its batches name vertices by number, and each vertex's id is in the column `id`."""

    files: list[InputFile]
    header: Header
    traits: Traits
    id_type: pa.DataType
    weight_column: str | None
    """The edge column that `--weight` names."""
    driver_only = False

    @classmethod
    def of(cls, files: list[InputFile], options: Options, has_vertex_file: bool) -> "SavedGraph":
        parts = [file for file in files if _NAME.fullmatch(posixpath.basename(file.path))]
        folder = _Folder(posixpath.dirname(parts[0].name) or ".")
        if len({posixpath.dirname(file.path) for file in files}) > 1:
            raise folder.error("is a saved graph, which is read alone; `with_edges` adds edges to it")
        schema, header = _opening(parts[0], folder)
        if not all(file.listed for file in parts):
            raise folder.damaged(f"its {SUCCESS} is missing or cannot be read")
        if len(parts) != len(header.bounds) - 1:
            raise folder.error(f"is a saved graph in {len(header.bounds) - 1} files: name the whole folder")
        given = [name for name in _FOR_TEXT if getattr(options, name) not in (None, ())]
        if given or has_vertex_file:
            name = given[0] if given else "vertices"
            raise folder.error(f"is a saved graph, which opens as it was saved; --{name} does not apply")
        names = tuple(name.removeprefix(_EDGE) for name in schema.names if name.startswith(_EDGE))
        weight = None if options.weight == "weight" and "weights" in schema.names else options.weight
        if missing := [name for name in (*options.edge_columns, weight) if name and name not in names]:
            raise folder.error(f"has no column {quote(missing[0])}; its edge columns are {listing(names) or 'none'}")
        traits = Traits("saved graph", "weights" in schema.names or bool(weight), header.undirected, edge_columns=names)
        traits = with_options(folder, traits, options)
        traits = traits._replace(undirected=traits.undirected and header.undirected, lists_vertices=True)
        return cls(parts, header, traits, schema.field("id").type.value_type, weight if traits.weighted else None)

    def damaged(self, reason: str) -> InputError:
        return _Folder(posixpath.dirname(self.files[0].name) or ".").damaged(reason)

    def reachable(self, share: int, shares: int) -> bool:
        return all(self.files[index].is_unchanged() for index in self._share(share, shares))

    def read(self, share: int, shares: int) -> Generator[Batch, None, None]:
        for index in self._share(share, shares):
            part, numbers = self.part(index), np.arange(*self.header.bounds[index : index + 2])
            yield VertexBatch(numbers, {"id": part.ids, **part.values})
            kind = np.int32 if self.header.bounds[-1] < 2**31 else np.int64
            rows = np.flatnonzero(degrees := np.diff(part.offsets))
            ends = Ends(numbers.astype(kind), rows), Ends(part.slot_numbers.astype(kind), part.slots)
            yield from Edges(*ends, part.weights, degrees[rows], part.columns).batches(self.traits.weighted)

    def conclude(self, tallies: list[Any]) -> Validation:
        return Validation()

    def part(self, index: int, storage: Storage = IN_MEMORY) -> SavedPart:
        """Mapped if that is safe, and checked."""
        file = self.files[index]
        folder, name = _Folder(posixpath.dirname(file.name) or "."), posixpath.basename(file.path)
        with file.open_raw() as stream:
            if can_map(file):
                content = pa.memory_map(file.path).read_buffer()
            else:
                copy = storage.empty(file.size, np.uint8)
                for start in range(0, file.size, _REQUEST_BYTES):
                    stream.readinto(copy[start : start + _REQUEST_BYTES].data)
                content = pa.py_buffer(copy)
        if (len(content), zlib.crc32(content)) != file.listed:
            raise folder.damaged(f"{name} does not have the checksum that it was saved with")
        try:
            named, metadata = read_arrays(content)
            part = self._as_part(named)
            is_alike = Header.from_json(metadata) == self.header and part.ids.type == self.id_type
            is_sound = is_alike and _is_sound(part, self.header.bounds, index)
        except (pa.ArrowException, LookupError, TypeError, ValueError, AttributeError):
            is_sound = False
        if not is_sound:
            raise folder.damaged(f"{name} does not hold its partition of the graph")
        if self.weight_column:
            return part._replace(weights=_as_weights(folder, self.weight_column, part.columns[self.weight_column]))
        return part if self.traits.weighted else part._replace(weights=None)

    def _as_part(self, named: dict[str, pa.Array]) -> SavedPart:
        def plain(name: str) -> np.ndarray:
            if named[name].type != _TYPES[name] or named[name].null_count:
                raise TypeError(name)
            return arrays.to_numpy(named[name])

        values = {name.removeprefix(_VERTEX): array for name, array in named.items() if name.startswith(_VERTEX)}
        columns = {name: edge_columns.normalised(name, named[_EDGE + name]) for name in self.traits.edge_columns}
        weights = plain("weights") if self.traits.weighted and not self.weight_column else None
        return SavedPart(named["id"], values, plain("offsets"), plain("slots"), plain("slot_numbers"), weights, columns)

    def _share(self, share: int, shares: int) -> range:
        return range(*share_bounds(len(self.files), share, shares))


class _Folder(NamedTuple):
    name: str

    def error(self, problem: str, offset: int | None = None) -> InputError:
        return InputError(f"{self.name} {problem}")

    def damaged(self, reason: str) -> InputError:
        return self.error(f"is a damaged saved graph: {reason}. Copy or save it again")


def _opening(file: InputFile, folder: _Folder) -> tuple[pa.Schema, Header]:
    """From the end of the first file. The peers compare it with what they read under the checksum."""
    with file.open_raw() as stream:
        try:
            schema = pa.ipc.open_file(stream).schema
            metadata = json.loads(schema.metadata[_KEY])
            if not (is_newer := metadata["version"] > VERSION):
                header = Header.from_json(metadata)
                if (
                    header.bounds[0] == 0
                    and sorted(header.bounds) == header.bounds
                    and schema.field("id").type.value_type
                ):
                    return schema, header
        except (pa.ArrowException, OSError, LookupError, TypeError, ValueError, AttributeError):
            is_newer = False
    if is_newer:
        version = printable(str(metadata["version"]))
        raise folder.error(f"was saved in format {version}, and this release reads up to {VERSION}: upgrade bsp")
    raise folder.damaged(f"{posixpath.basename(file.path)} has no header that can be read")


def _is_sound(part: SavedPart, bounds: list[int], index: int) -> bool:
    offsets, numbers, size = part.offsets, part.slot_numbers, bounds[index + 1] - bounds[index]
    own_slots = np.diff(np.searchsorted(numbers, bounds[index : index + 2]))[0]
    per_edge = [*part.columns.values(), *([] if part.weights is None else [part.weights])]
    return bool(
        part.ids.type in (pa.int64(), pa.uint64(), pa.large_string())
        and {len(offsets) - 1, len(part.ids) - part.ids.null_count, own_slots, *map(len, part.values.values())}
        == {size}
        and not flaw_in_rows(offsets, part.slots, numbers, per_edge)
        and (not len(numbers) or numbers[-1] < bounds[-1])
    )


def _as_weights(folder: _Folder, name: str, column: pa.Array) -> np.ndarray:
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if not is_numeric or column.null_count or not np.isfinite(arrays.to_numpy(column)).all():
        raise folder.error(f"has a cell in the column {quote(name)} that is no finite number, so it cannot be a weight")
    return arrays.to_numpy(column).astype(np.float64)
