"""`Result` and `Column`, and the peer programs that count, cut and export their rows."""
