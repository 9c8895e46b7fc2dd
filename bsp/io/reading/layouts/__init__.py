"""Rows of fields to batches, one module for each format of text."""
