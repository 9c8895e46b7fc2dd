"""Rows of fields to batches, a class for each format of text."""
