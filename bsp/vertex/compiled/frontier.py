"""Finds the vertices that are to run, in order, and cuts them into tasks.

The inbox's summary leads to the words that may hold any, so a thin frontier costs its own size and a small part of the
graph's. The cuts follow from the frontier alone, and never from the threads, since aggregators are added up by task.
"""

from typing import Any

import numpy as np

from bsp.jit import Routine, kernel
from bsp.jit.primitives import advance, bit_count, borrow, call, first_bit, set_bit
from bsp.vertex.compiled.frame import Frame, Inbox

WITH_MESSAGES, AWAKE = 1, 2
WANTED_TASKS = 256
"""Enough to keep many threads even."""
SLOTS_PER_DENSE_MESSAGE = 8
"""With a message for so many slots, all words are summarised at once, and not each as it gets one."""
_FILLED_AT_ONCE = 1024


@Routine
def find(frame: Frame, wanted: int) -> int:
    """Make the frontier the vertices that are `wanted`, and return how many they are."""
    inbox, frontier, length = frame.inbox, frame.frontier, 0
    summary, present, awake, block_bits = inbox.summary, inbox.present, frontier.awake, inbox.block_bits
    words, dues, may_remove = frontier.words, frontier.due, frame.may_remove
    if_present, if_awake = -(wanted & WITH_MESSAGES), -(wanted // AWAKE)
    for block in range(inbox.own_blocks):
        marks = unread = summary[block]
        while unread:
            bit = first_bit(unread)
            unread &= unread - 1
            word = (block << block_bits & -64) + bit
            if may_remove:
                present[word] &= ~frontier.removed[word]
                awake[word] &= ~frontier.removed[word]
            due = present[word] & if_present | awake[word] & if_awake
            summary[block] = marks = marks ^ (present[word] | awake[word] == 0) << bit
            words[length], dues[length] = word, due
            length += due != 0
    frontier.length, frontier.all_have_messages = length, False
    return call(frame.cut_tasks, frame)


@Routine
def cut_tasks(frame: Frame) -> int:
    """Returns how many vertices the frontier has."""
    frontier, total = frame.frontier, 0
    dues, length = frontier.due, frontier.length
    for position in range(length):
        total += bit_count(dues[position])
    size = min(max(total // WANTED_TASKS, frontier.least_task), frontier.most_task)
    size = max(size, total // frontier.most_tasks + 1)
    tasks = count = next_start = 0
    for position in range(length):
        if next_start <= count < total:
            frontier.cuts[tasks], frontier.task_starts[tasks] = position, count
            tasks, next_start = tasks + 1, count + size
        count += bit_count(dues[position])
    frontier.cuts[tasks], frontier.task_starts[tasks], frontier.tasks = length, total, tasks
    return total


@Routine
def summarise_all(inbox: Inbox, blocks: int) -> None:
    """Say that any word of the first blocks may hold a slot that is present or awake."""
    all_words = (2 << (1 << inbox.block_bits) - 1) - 1
    for block in range(blocks):
        inbox.summary[block] = all_words << (block << inbox.block_bits & 63)


@Routine
def run_task(frame: Frame, task: int, thread: int) -> None:
    frontier, lazy = frame.frontier, frame.lazy
    words, dues, visited, is_filled = frontier.words, frontier.due, frontier.visited, lazy.is_filled
    for position in range(frontier.cuts[task], frontier.cuts[task + 1]):
        word = words[position]
        visited[word] |= dues[position]
        if not is_filled[word]:
            call(lazy.fill_words, frame, word, word + 1)
    call(frame.run_vertices, frame, task, thread)


@Routine
def fill_words(frame: Frame, first: int, end: int) -> None:
    """Give the vertices of these words their declared state, unless they have it already."""
    lazy = frame.lazy
    for word in range(first, end):
        if not lazy.is_filled[word]:
            lazy.is_filled[word] = 1
            for field in range(lazy.count):
                item_bytes, template = lazy.item_bytes[field], lazy.templates[field]
                rows = advance(lazy.columns[field], 64 * word * item_bytes)
                for position in range(min(64, frame.size - 64 * word) * item_bytes):
                    rows[position] = template[position]


@Routine
def fill_range(frame: Frame, task: int, thread: int) -> None:
    call(frame.lazy.fill_words, frame, task * _FILLED_AT_ONCE, min((task + 1) * _FILLED_AT_ONCE, frame.stride // 64))


@Routine
def fill_wanted(frame: Frame, count: int) -> None:
    for position in range(count):
        word = frame.lazy.wanted[position] >> 6
        call(frame.lazy.fill_words, frame, word, word + 1)


def fill_tasks(frame: Frame) -> int:
    """How many tasks of `fill_range` cover the host."""
    return -(-frame.stride // (64 * _FILLED_AT_ONCE))


@kernel
def wake(indices: np.ndarray, awake: np.ndarray, summary: np.ndarray, block_bits: int) -> None:
    for index in indices:
        set_bit(borrow(awake), index)
        summarise(borrow(summary), block_bits, index)


def summarise(summary: Any, block_bits: int, slot: int) -> None:
    """Say that a slot's word may hold one that is present or awake."""
    word = slot >> 6
    summary[word >> block_bits] |= 1 << (word & 63)
