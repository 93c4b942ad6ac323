"""Classify e-mail and other text with an ensemble of nearest-neighbour classifiers."""
