"""Lessons and senders: what changes a model between two fits."""
