"""Classify e-mail and other text with an ensemble of nearest-neighbour classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textdwv.errors import InputError, ModelError, TextdwvError

if TYPE_CHECKING:
    from textdwv.evaluation import evaluate
    from textdwv.model.classifier import Classifier
    from textdwv.model.explanation import Explanation
    from textdwv.model.scoring.verdicts import Result
    from textdwv.reading import read, read_labelled, read_sent
    from textdwv.text.document import Document

__version__ = "0.3.0"
__all__ = [
    "Classifier", "Document", "Explanation", "InputError", "ModelError", "Result", "TextdwvError",
    "evaluate", "read", "read_labelled", "read_sent",
]  # fmt: skip

_MODULES = {
    "Classifier": "model.classifier",
    "Document": "text.document",
    "Explanation": "model.explanation",
    "Result": "model.scoring.verdicts",
    "evaluate": "evaluation",
    "read": "reading",
    "read_labelled": "reading",
    "read_sent": "reading",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that each command pays only for what it needs."""
    if name not in _MODULES:
        raise AttributeError(f"module 'textdwv' has no attribute {name!r}")
    return getattr(import_module(f"textdwv.{_MODULES[name]}"), name)
