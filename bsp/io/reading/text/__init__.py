"""Byte ranges of text files to rows of fields."""
