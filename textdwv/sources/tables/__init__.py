"""Tables to rows, and their columns to texts and labels."""
