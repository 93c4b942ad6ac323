"""Reviewing: which documents most need a label, and what giving one does."""
