"""The parts of `leiden` and `modularity`: the `moves` of vertices on one level, and the `labels` that users give."""
