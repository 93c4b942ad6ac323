"""Documents to sparse views."""
