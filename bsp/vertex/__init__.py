"""Pregel: vertex programs, and the engine that runs them as a peer program."""
