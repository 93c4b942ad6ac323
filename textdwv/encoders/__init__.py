"""Sentence encoders, which turn texts into vectors of their meaning."""
