"""The compiled worker. A host runs supersteps in one compiled `loop`, on all its threads, over the arrays of a `frame`.

This is where a message goes between `v.send_to_neighbors` and `incoming`:
1. `frontier` finds the vertices to run, and cuts them into tasks. In `ordered` work they are a batch of the best.
2. `vertex_loop` runs `compute`, whose `v` is the struct in `handle`. A broadcast only keeps one value for the sender.
3. `choice` picks one of the ways in `delivery`, which read the edges in one of the `layouts`. `along_edge` is applied
   here. The messages end in the `inbox`, which has a slot for each vertex that this host owns or sends to.
4. If there are other hosts, `exchange` sends each the slots of its vertices, and takes in theirs.

The loop knows a program only by the addresses of its `routines`, which are closures over what `program` has prepared:
`values` for its messages' type, `crossing` for `along_edge`, `columns` and `aggregators`. `lists` grow as it runs.

`v.read` is in `reading`, and `v.emit` in `output`.

`worker` is the Python around all this, with a `channel` for each kind of message that a plan's steps send.
`frame_setup` fills its frame, partly from the `run_arrays` that all share. `needs` adds what a way of delivery needs
when it is first chosen, and `snapshots` saves and restores it.
"""
