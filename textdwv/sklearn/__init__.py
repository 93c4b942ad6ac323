"""The ensemble, the text model and its vectors as scikit-learn estimators."""

from textdwv.sklearn.numeric import DWVClassifier
from textdwv.sklearn.text import DWVTextClassifier
from textdwv.sklearn.vectorizer import TextVectorizer

__all__ = ["DWVClassifier", "DWVTextClassifier", "TextVectorizer"]
