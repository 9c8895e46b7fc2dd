"""Provides what a way of delivery needs when the loop first chooses it: its routines, its layout and its buffers.

So a run compiles and builds only what it uses.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.edges.host_edges import HostEdges, Parts
from bsp.vertex.compiled.choice import KEPT, LAYOUT_SHIFT, LISTED, LISTED_BROADCASTS, MARKS, ROOM
from bsp.vertex.compiled.columns import column_list
from bsp.vertex.compiled.delivery import accepting, pull, push
from bsp.vertex.compiled.delivery.emitting import emitter
from bsp.vertex.compiled.delivery.tiled import tile_puller
from bsp.vertex.compiled.exchange import HostExchange
from bsp.vertex.compiled.frame import Binned, EdgeRunsRecord, Frame, SenderLists, TilePart, Tiles
from bsp.vertex.compiled.inbox import HostInbox, bin_shift
from bsp.vertex.compiled.layouts import sender_lists, single_layout, tile_cache, tiles
from bsp.vertex.compiled.layouts.sender_lists import Transposed
from bsp.vertex.compiled.routines import Routines
from bsp.vertex.edges import column_of
from bsp.vertex.stats import BINS, PULL, PUSH, TILES
from bsp.vertex.worker import Job

_MOST_BINS, _BIN_BYTES = 256, 256 << 10
"""A bin's slots should stay in a core's own cache, and so should the ends of all bins while a piece is sorted."""


class Needs:
    def __init__(
        self,
        frame: Frame,
        jobs: Sequence[Job],
        routines: Routines,
        edges: HostEdges,
        inbox: HostInbox,
        exchange: HostExchange | None,
    ) -> None:
        self._frame, self._jobs, self._routines, self._compiled = frame, jobs, routines, routines.compiled
        self._edges, self._inbox, self._exchange = edges, inbox, exchange
        self._lists, self._tiles = [SenderLists()] * 4, [Tiles()] * 4
        self._refused_pulls, self._token = 0, object()

    def provide(self) -> None:
        frame, needed, directions = self._frame, self._frame.needed, self._frame.step.directions
        new, layouts = needed & ~frame.ready, needed >> LAYOUT_SHIFT * directions if directions else 0
        if layouts & PULL and not self._provide_pull(directions):
            frame.step.is_pull_refused = True
            return
        if layouts & TILES:
            self._provide_tiles(directions)
        if needed & MARKS:
            self._provide_marking()
        if new & (PUSH | BINS) and not frame.accept:
            self._provide_push()
        if new & (KEPT | LISTED | LISTED_BROADCASTS):
            self._provide_emitting(new)
        if needed & ROOM:
            self._provide_room(needed)
        if needed & BINS or frame.ready & BINS:
            self._provide_bins()
        frame.ready |= needed & ~ROOM

    def _provide_push(self) -> None:
        frame, pushing, compiled = self._frame, self._frame.pushing, self._compiled
        frame.push, frame.accept = push.push.address, self._routines.of(accepting.accepter).address
        pushing.emit_piece, pushing.push_share = push.emit_piece.address, push.push_share.address
        if compiled.is_ordered:
            pushing.drop_worse = self._routines.of(accepting.dropping_worse).address
        pushing.stripe_shift = frame.inbox.block_bits + 6 + thresholds.STRIPE_BITS
        pushing.segment_starts = np.empty(2 * len(frame.frontier.cuts), np.int64)
        for lane in frame.lanes:
            lane.piece.slots, lane.piece.cuts = np.empty(pushing.most_piece, np.uint32), np.zeros(2, np.int64)
            lane.piece.messages = np.empty(pushing.most_piece, compiled.listed_dtype)

    def _provide_emitting(self, kinds: int) -> None:
        frame = self._frame
        if kinds & (KEPT | LISTED_BROADCASTS):
            for side, parts in zip(frame.broadcasts, self._edges.broadcasts, strict=False):
                side.ends = self._edges.ends(parts)
        if kinds & KEPT:
            frame.pushing.emit_kept = self._routines.of(emitter, is_listed=False).address
        if kinds & (LISTED | LISTED_BROADCASTS):
            # In a plan, `along_edge` need not fit the messages of a step that lists no broadcast.
            may_cross = bool((kinds | frame.ready) & LISTED_BROADCASTS)
            frame.pushing.emit_listed = self._routines.of(emitter, is_listed=True, may_cross=may_cross).address
        if kinds & LISTED and self._exchange:
            self._exchange.prepare_look_up()

    def _provide_room(self, needed: int) -> None:
        frame, compiled, stored = self._frame, self._compiled, self._frame.step.stored
        if self._exchange:
            self._exchange.make_spares(frame.step.listed)
        if compiled.combiner:
            return
        in_bins, stored = bool(needed & BINS), stored + stored // 8
        size = stored * (compiled.dtype.itemsize + (4 + compiled.listed_dtype.itemsize if in_bins else 0))
        size += sum(lane.outbox.used * lane.outbox.item_bytes for lane in frame.lanes)
        self._jobs[0].partition.require_memory(
            size / len(self._jobs), "the messages that are not combined by their sender"
        )
        if frame.step.stored > frame.inbox.capacity:
            self._inbox.make_room(stored)
        if in_bins:
            frame.pushing.wave_capacity = max(frame.pushing.wave_capacity, stored + frame.pushing.most_piece)

    def _provide_bins(self) -> None:
        """Again whenever the slots or the wave have grown."""
        frame, pushing, compiled, slots = self._frame, self._frame.pushing, self._compiled, self._inbox.slot_room
        frame.push_in_bins, pushing.sort_piece = push.push_in_bins.address, self._routines.of(push.piece_sorter).address
        if compiled.combiner:
            pushing.wave_capacity = thresholds.WAVE_PIECES * frame.team.size * pushing.most_piece
        slot_bytes = compiled.dtype.itemsize if compiled.combiner else 64
        bins = max(min(slots * slot_bytes // _BIN_BYTES, _MOST_BINS), push.PIECES_PER_THREAD * frame.team.size)
        shift, capacity = bin_shift(self._edges.space, slots, bins), pushing.wave_capacity
        wave = pushing.wave or Binned()
        wave.shift, wave.bins, pushing.wave = shift, (slots - 1 >> shift) + 1, wave
        pieces = capacity // pushing.most_piece + 2 * push.PIECES_PER_THREAD * frame.team.size + 2
        wave.cuts = np.empty(pieces * (wave.bins + 1), np.int64)
        if wave.slots is None or len(wave.slots) < capacity:
            wave.slots = wave.messages = None  # first, so that their pages serve again
            wave.slots, wave.messages = np.empty(capacity, np.uint32), np.empty(capacity, compiled.listed_dtype)
        for lane in frame.lanes:
            lane.cursors = np.empty(wave.bins + 16, np.int64)

    def _provide_pull(self, directions: int) -> bool:
        frame = self._frame
        if (layout := self._sender_lists(directions)) is None:
            return False
        lists = SenderLists(**layout._asdict(), count=len(layout.senders), tasks=len(layout.cuts) - 1)
        lists.first_key, self._lists[directions] = frame.stride * (directions == 2), lists
        frame.lists, frame.pull = self._lists, self._routines.of(pull.puller).address
        if pull.reads_all(self._compiled):
            frame.clear_unsent = self._routines.of(pull.clearing).address
        if frame.rules.may_stop_early:
            frame.sample_pull = self._routines.of(pull.sampling).address
        self._provide_spare(1)
        return True

    def _sender_lists(self, directions: int) -> Transposed | None:
        """They take as long to build as several pushes, so a search has to want them more than once."""
        compiled, edges, sides = self._compiled, self._edges, self._sides(directions)
        weighted, with_edges = compiled.crosses_weights, bool(compiled.columns.crossing)
        if (
            self._jobs[0].partition.undirected
            and edges.is_whole_graph
            and len(sides) == 1
            and not (weighted or with_edges)
        ):
            kind = compiled.message.type
            has_floats = any(field.dtype.kind == "f" for field in kind.fields or [kind])
            if rows := sender_lists.own_rows(edges, sides[0], must_ascend=compiled.is_in_order or has_floats):
                return rows
        name = "sender lists", weighted, with_edges
        if not edges.built(name, sides):
            size = sender_lists.bytes_per_edge(weighted, with_edges) + (
                0 if compiled.combiner else compiled.dtype.itemsize
            )
            if edges.storage_for(size * sum(part.count for parts in sides for part in parts)).spills:
                self._frame.rules.may_pull = False  # they are filled in no order, so they cannot be on disk
                return None
            first_to_want = edges.cached(("wanted", name), sides, lambda: self._token) is self._token
            self._refused_pulls += 1
            is_search = compiled.combiner and not compiled.array
            if is_search and first_to_want and self._refused_pulls <= thresholds.DENSE_PUSHES:
                return None
        threads = self._frame.team.size
        return edges.cached(name, sides, lambda: sender_lists.transposed(edges, sides, weighted, with_edges, threads))

    def _provide_tiles(self, directions: int) -> None:
        frame, compiled, edges, sides = self._frame, self._compiled, self._edges, self._sides(directions)
        parts, weighted = [part for some in sides for part in some], compiled.crosses_weights
        only_pulls = (
            compiled.is_unanimous and not compiled.may_change and not compiled.columns.crossing and len(sides) == 1
        )
        fill = single_layout.fill_and_free if only_pulls else tiles.fill_all

        def build() -> tiles.TiledEdges:
            return tile_cache.read(edges, parts, weighted) or tiles.tile(edges, parts, weighted, frame.team.size, fill)

        blocks, tiled = edges.cached(("tiles", weighted), sides, build)
        first_keys = [
            side * frame.stride + first for side in range(2) if directions >> side & 1 for first in edges.bounds[:-1]
        ]
        all_columns = self._tiled_columns(sides, blocks, tiled)
        layout = Tiles(**blocks._asdict(), part_count=len(parts), blocks=len(blocks.order), slot_count=frame.slot_count)
        layout.parts = [
            TilePart(
                tiles=EdgeRunsRecord(**part.tiles._asdict(), columns=columns[0]),
                hubs=EdgeRunsRecord(**part.hubs._asdict(), columns=columns[1]),
                first_key=first_key,
                source_blocks=part.source_blocks,
            )
            for part, first_key, columns in zip(tiled, first_keys, all_columns, strict=True)
        ]
        self._tiles[directions] = layout
        frame.tiles, frame.pull_tiles = self._tiles, self._routines.of(tile_puller).address
        for lane in frame.lanes:
            lane.block_values, lane.block_flags = np.empty(1 << 16, compiled.dtype), np.empty(1 << 16, bool)
        self._provide_spare(int(sum(part.hubs.ends - part.hubs.starts for part in tiled).max(initial=0)))  # type: ignore[union-attr]

    def _tiled_columns(
        self, sides: Sequence[Parts], blocks: tiles.SlotBlocks, tiled: list[tiles.TiledPart]
    ) -> list[Any]:
        """For each part, lists of the columns that `along_edge` reads, in the order of its tiles and of its hubs."""
        edges, parts = self._edges, [part for some in sides for part in some]

        def reordered(name: str) -> list[Any]:
            def one(part: Any, own: tiles.TiledPart) -> Any:
                return tiles.reordered(part, edges.space, blocks, own, column_of(part, name).values)

            key = "tiled column", self._compiled.crosses_weights, name
            return edges.cached(key, sides, lambda: edges.in_parallel(one, parts, tiled))

        by_name = {name: reordered(name) for name in self._compiled.columns.crossing}
        out_edges = [job.out_edges for job in self._jobs] * len(sides)
        return [
            [column_list(seen, {name: own[at][kind] for name, own in by_name.items()}) for kind in (0, 1)]
            for at, seen in enumerate(out_edges)
        ]

    def _provide_marking(self) -> None:
        frame = self._frame
        frame.mark = self._routines.of(pull.marking).address
        frame.sent = np.empty(frame.direction_count * frame.stride // 64, np.int64)
        if self._compiled.may_saturate:
            frame.saturated = np.empty(len(frame.frontier.cuts) + 1, self._compiled.dtype)

    def _provide_spare(self, count: int) -> None:
        for lane in self._frame.lanes:
            if lane.spare is None or len(lane.spare) < count:
                lane.spare = np.empty(count + 8, self._compiled.dtype)

    def _sides(self, directions: int) -> list[Parts]:
        return [parts for position, parts in enumerate(self._edges.broadcasts) if directions >> position & 1]
