"""The conditions of `filter` and `where`: their language, and their evaluation on rows and edges."""
