"""What a view declares, and the passage that it reads."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from textdwv.text.document import Document
from textdwv.text.passage import model_text
from textdwv.vectors.rows import Rows

if TYPE_CHECKING:
    from textdwv.encoders.encoder import Encoder


class Passages:
    """A batch of documents. Their texts are prepared once, for all the views that read them."""

    def __init__(self, documents: Sequence[Document], encoder: "Encoder | None" = None) -> None:
        self.documents, self.encoder = documents, encoder

    @cached_property
    def texts(self) -> list[bytes]:
        return [model_text(document).encode(errors="replace") for document in self.documents]


class View(NamedTuple):
    """One way to look at documents. The rest of the model asks only what is declared here."""

    frequencies: Callable[[Passages], Rows]  # A row for each document.
    usual_weights: tuple[float, ...]  # Of the learned combiner's inputs. Small models keep to them.
    text_weights: tuple[float, ...] = ()  # Their usual proportions in a model of plain text.
    presets: tuple[str, ...] = ("default",)
    feature_names: Callable[[Document], dict[int, str]] | None = None  # For explanations.
    dense: bool = False  # The encoder gives every document every feature, of either sign.
    most_examples: int | None = None  # Only for plain text, with so few of a typical class.
    mail_only: bool = False
    wording: bool = False  # Its features are the words, by which near copies are known.
    # Known features make a document familiar. If False, unknown ones object. If None, neither.
    vouches: bool | None = True
    slack: float = 0  # Counted as unknown features in every document, so a short one proves little.
    min_examples: int = 1  # The prototypes leave out features that fewer examples have.
    cost: float = 5.0  # Of the prototypes' SVM. Unit vectors of many features need a firm margin.
    class_ratios: bool = True  # Whether a feature weighs more where the classes use it unevenly.
