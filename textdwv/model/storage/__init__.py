"""The model file: its tables, its contents and their codec."""
