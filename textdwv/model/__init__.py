"""Views and ensemble together: training, verdicts, explanations and the model file."""
