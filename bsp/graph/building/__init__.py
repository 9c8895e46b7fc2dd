"""From batches of edges on any peer to partitions: for a graph that is read, derived or saved."""
