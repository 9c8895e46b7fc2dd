"""Bulk synchronous parallel peers, on Ray or in this process. Only this layer imports Ray.

On the driver:
    group       a set of peers that runs programs, and restarts them after a loss
    barrier     the loop that drives one program from barrier to barrier
    lineage     how each value on the peers was made, so that it can be made again
    inline      one host in this process; `actors` is its counterpart on Ray
    session, local_ray, placement, pool     which Ray, which nodes, and idle actors
    shipping    pickles programs for the actors
    copying     gives inline peers their own arguments
    machine     the CPUs and memory that this process may use
    datasets    Ray Data's blocks

Where the peers run:
    peer        what a peer program calls; `exchange` moves rows to their peers, and answers back
    board       what the peers post to a host in a collective operation
    host        runs several peers on `threads`, and routes what they send
    team        its threads that stay in compiled code, and share out a routine's tasks
    serving     the actor around a host

Between them:
    transport   the ZeroMQ links, which carry a `payload` that `codec` has encoded
"""
