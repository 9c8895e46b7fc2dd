"""Putting ids in order, so that their positions can stand for them."""
