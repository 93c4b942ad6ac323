"""The model file: its tables, its codec and its migrations."""
