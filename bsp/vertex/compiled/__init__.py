"""The compiled worker. This is where a message goes between `v.send_to_neighbors` and `incoming`.

With a combiner:
1. `vertex_loop` runs `compute`, whose `v` is the struct in `handle`. Sending only stores one value for the sender.
2. A `channel` combines those values into one for each slot, that is, for each distinct target. It does so by `push`,
   or by `pull` over `tiles` if over 70% of the edges carry a message. `along_edge` is applied here.
3. `worker` keeps the slots of its own vertices, which are their inbox, and gives the others to the peers that own them.
4. If such a peer is on another host and they are many, `combining` first merges them with those of this host's
   other peers. The runtime then carries them across the barrier.
5. There `inboxes` combines them into the receivers' inbox, from which the next superstep's loop takes `incoming`.

`v.send`, a vertex's second message to its neighbours, and all messages without a combiner go to the `outbox` instead,
and are sorted by owner after the loop. Without a combiner, `gather` does that faster when many edges carry one.

Messages that are arrays take the same ways, through the kernels of `array_messages`, which build on `array_values`.
Edges that a program has changed have no slots, so what crosses them goes to the outbox.

`program` prepares the user's code for all these kernels, and `columns` its edge columns. `runner` holds the loop's
arrays, and `lists` the memory that grows as it runs. `fused` runs many small supersteps in one call. `ordered` is the
worker of programs that declare ordered work.
"""
