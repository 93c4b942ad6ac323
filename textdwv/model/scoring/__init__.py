"""Views to evidence to verdicts, and their explanations."""
