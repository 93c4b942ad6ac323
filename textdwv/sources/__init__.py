"""Paths to raw documents and their labels."""
