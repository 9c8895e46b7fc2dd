"""A priority queue that gives out its best entries in batches, for keys of any scale and in any order.

It is a quickheap (Navarro and Paredes, 2010): one array, cut by pivots into buckets with the best at the end. A bucket
is split, as in quicksort, only when it is the best and holds more than a batch. So buckets need no width, and an entry
is moved a few times in sequential passes, where a binary heap would miss the cache at each level. With batches of one
the order is exact.
"""

import numpy as np

from bsp import thresholds
from bsp.vertex.compiled.frame import BucketQueue


def empty_queue(capacity: int) -> BucketQueue:
    most = thresholds.MOST_BUCKETS
    entries = {"keys": np.empty(capacity), "items": np.empty(capacity, np.uint32), "capacity": capacity}
    return BucketQueue(**entries, starts=np.zeros(most, np.int64), pivots=np.full(most, np.inf), most_buckets=most)


def insert(queue: BucketQueue, key: float, item: int) -> None:
    """Each better bucket makes room by moving its first entry to its end."""
    at, bucket = queue.size, queue.top
    queue.size = at + 1
    while key > queue.pivots[bucket]:
        first = queue.starts[bucket]
        queue.keys[at], queue.items[at] = queue.keys[first], queue.items[first]
        queue.starts[bucket], at, bucket = first + 1, first, bucket - 1
    queue.keys[at], queue.items[at] = key, item


def pop_batch(queue: BucketQueue, limit: int) -> tuple[int, int]:
    """Remove the best entries, at most `limit` unless their keys are equal. Returns where they still lie."""
    end, top = queue.size, queue.top
    while top and queue.starts[top] == end:
        top -= 1
    start = queue.starts[top]
    while end - start > limit and top < queue.most_buckets - 1:
        a, b, c = queue.keys[start], queue.keys[(start + end) >> 1], queue.keys[end - 1]
        pivot, least, greatest = max(min(a, b), min(max(a, b), c)), a, a
        for at in range(start, end):
            least, greatest = min(least, queue.keys[at]), max(greatest, queue.keys[at])
        if least == greatest:
            break
        pivot = min(pivot, np.nextafter(greatest, -np.inf))
        start, top = _partition(queue, start, end, pivot), top + 1
        queue.starts[top], queue.pivots[top] = start, pivot
    queue.size, queue.top = start, top
    return start, end


def _partition(queue: BucketQueue, start: int, end: int, pivot: float) -> int:
    """Move the keys beyond the pivot to the front, without a branch to mispredict. Returns where the others begin."""
    keys, items = queue.keys, queue.items
    for at in range(start, end):
        key, item = keys[at], items[at]
        keys[at], items[at] = keys[start], items[start]
        keys[start], items[start] = key, item
        start += key > pivot
    return start
