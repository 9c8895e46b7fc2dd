"""The four ways from what the vertices sent to the inbox. `compiled.choice` says which runs when.

    push        the senders' messages go straight to their slots, on one thread or on a few that own stripes of them
    (bins)      also in `push`: they are first sorted into bins of slots, on all threads
    pull        each slot reads its senders from a list
    tiled       each block of slots reads the tiles of edges that lead to it

A push is made of `emitting`, which follows the senders' edges, and `accepting`, which also takes what other hosts sent.
"""
