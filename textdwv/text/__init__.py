"""Raw bytes to documents."""
