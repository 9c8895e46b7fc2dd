"""The part of `kcore` that runs within one host."""
