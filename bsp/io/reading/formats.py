"""The names that `--format` takes."""

FORMATS = ("edges", "ranked", "adjacency", "mtx", "dimacs", "tve", "giraph", "parquet")
