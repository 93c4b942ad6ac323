"""Splits, figures and the report."""
