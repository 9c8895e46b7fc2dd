"""What `betweenness` and `closeness` are made of: the `sources` that the peers share out, and the sums of `brandes`."""
