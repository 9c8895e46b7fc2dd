"""`Graph`: opening, transforming and saving one."""
