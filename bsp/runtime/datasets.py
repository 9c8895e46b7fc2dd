"""Ray Data's blocks, which stay in the object store on their way in and out."""

from typing import Any

import pyarrow as pa
import ray
import ray.data

from bsp.runtime import session


def blocks_of(dataset: Any) -> tuple[pa.Schema, list[Any], list[int]]:
    """Run the pipeline. Returns its schema, references to its blocks, and their row counts."""
    dataset = dataset.materialize()
    bundles = list(dataset.iter_internal_ref_bundles())
    references = [reference for bundle in bundles for reference in bundle.block_refs]
    sizes = [metadata.num_rows for bundle in bundles for metadata in bundle.metadata]
    schema = dataset.schema()
    # Ray gives `object` for the type of a pandas column of text.
    kinds = [kind if isinstance(kind, pa.DataType) else pa.string() for kind in schema.types] if schema else []
    fields = list(zip(schema.names, kinds, strict=True)) if kinds else [("source", pa.int64()), ("target", pa.int64())]
    return pa.schema(fields), references, sizes


def fetch(reference: Any) -> pa.Table:
    return ray.data.block.BlockAccessor.for_block(ray.get(reference)).to_arrow()


def from_blocks(blocks: list[Any]) -> Any:
    """A dataset of references to Arrow tables or, from inline peers, of the tables themselves."""
    session.connect()
    return ray.data.from_arrow(blocks) if isinstance(blocks[0], pa.Table) else ray.data.from_arrow_refs(blocks)
