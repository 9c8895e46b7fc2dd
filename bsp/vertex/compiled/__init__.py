"""Runs `compute` as machine code. Each module builds its kernels as closures over one program."""
