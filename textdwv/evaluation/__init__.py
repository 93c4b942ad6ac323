"""Measure the classifier on labelled examples, compare methods, and report."""

from textdwv.evaluation.results import Evaluation
from textdwv.evaluation.running import evaluate

__all__ = ["Evaluation", "evaluate"]
