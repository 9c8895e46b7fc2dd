"""What the algorithms that merge vertices share: `groups` of vertices with one label, and the `levels` they make."""
