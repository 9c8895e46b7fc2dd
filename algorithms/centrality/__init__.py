"""What `betweenness` and `closeness` are made of: shortest paths from many sources at once.

sources      which vertices the searches start from, and the scale that makes a sample an estimate
batch        how a batch of searches is laid out, and how its rows reach their owners
distances    weighted distances, by label correcting
tight        the edges on weighted shortest paths
brandes      path counts and dependencies
"""
