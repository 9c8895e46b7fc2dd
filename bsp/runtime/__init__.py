"""Bulk synchronous parallel peers, on Ray actors or inline. No other package imports Ray."""
