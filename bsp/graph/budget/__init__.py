"""A node's memory: what is charged to it, what goes to disk, and the cache that gives way."""
