"""Pregel on top of the runtime's peers.

What a user writes or sees:
    program, combiners, values, fields      the declarations, and the types that they may have
    steps                                   `compute`, or the methods that a plan yields
    vertex, master                          the `v` of `compute` and the `m` of `master` or `plan`
    parameters, state, faults, rng          a program's fields, its state in and out, its errors, `v.random`
    edges, changes, outcomes                edges as a program sees them, its changes to them, and what is left

One run:
    usage, reads    what the program mentions, and reads of other vertices, which is all that is prepared for it
    coordinator     the driver's loop, which sends `commands` and gets `stats`
    steering        runs a master or a plan between supersteps, and keeps the `master_state`
    pacing          the driver's bound on ordered work
    supersteps      a host's loop, which drives a `worker`: `interpreted`, or the one in `compiled`
    replicas        what `v.read` sees on a host
    emitted         a partition's rows from `v.emit`
    checkpoints     saves and restores a run, in `checkpoint_format`, under a name from `fingerprint`
"""
