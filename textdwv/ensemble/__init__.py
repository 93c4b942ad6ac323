"""Resampled 1-NN members and their combiners, on arrays only."""
