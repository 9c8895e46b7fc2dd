"""Files and tables to edge batches; result columns to files."""
