"""GraphML, GEXF and GML. Such a document holds a whole graph: its nodes, its edges, and attributes of both."""

WRITTEN_BY = "Written by bsp"
"""Marks our own documents, whose ids are never a mere numbering."""
