"""What a view declares, and the passage of a document that it reads."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from textdwv.text.document import HIDDEN, Document
from textdwv.text.limits import MAX_TEXT_CHARS
from textdwv.text.normalise import fold, without_unseen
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
    most_examples: int | None = None  # Only for plain text with up to this many a class.
    mail_only: bool = False
    records_only: bool = False  # Only for plain text, where the examples have fields.
    wording: bool = False  # Its features are the words, by which near copies are known.
    # True: known features raise familiarity. False: unknown ones lower it. None: no effect.
    vouches: bool | None = True
    for_mail: bool = True  # Whether a model of mail has it.
    slack: float = 0  # Added to the unknown features, so that a short document is less familiar.
    min_examples: int = 1  # The prototypes leave out features that fewer examples have.
    cost: float = 5.0  # Of the prototypes' SVM. Unit vectors of many features need a high one.
    class_ratios: bool = True  # Whether a feature weighs more where the classes use it unevenly.


MAX_MAIL_CHARACTERS = 6000  # Reading further changed no mail corpus's errors.
# Hidden text is read only to fill a passage up to this length. More lets innocent padding in.
FILLED_BY_HIDDEN = 100
MAX_SUBJECT_CHARACTERS = 1000

# Another filter's tag in a subject is on all the junk and on no new mail, so it must not count.
_QUALIFIER = r"possibl[ey]|probabl[ey]|potential|likely|suspect(?:ed)?|maybe|marked as|external"
_SPAM = (
    r"(?:anti)?spam\w{,12}|pourriel|ind[ée]sirable|no deseado|indesiderata"
    r"|спам|垃圾邮件|迷惑メール"
)
_JUNK = (  # These are everyday words too.
    r"junk|bulk|phish(?:ing)?|suspicious|suspect(?:ed)?|unsolicited|uce|ube|gr[ae]ymail"
    r"|quarantined?|malware|virus"
)
_DETAIL = r"e-?mail|mail|message|score|low|med|medium|high|detected|found|warning|alert|spam"
_OPENING, _CLOSING = r"[\[{(<*+=#【]", r"[\]})>*+=#】]"
_IN_BRACKETS = re.compile(
    rf"{_OPENING}(?<!{_OPENING}.){_OPENING}*+[ ?!]{{,4}}"
    rf"(?i:(?:(?:[\w.]++[ _:-]{{1,2}}){{,2}}(?:{_SPAM})|(?:(?:{_QUALIFIER})[ _-])?(?:{_JUNK}))"
    rf"(?:[ _:=-]{{1,2}}(?:{_DETAIL})){{,2}})"
    rf"(?:[\d ./?!%:,(-]|[+=](?=\d))*+{_CLOSING}++:?\s*"
)
_AS_PREFIX = re.compile(
    rf"(?i)(?:(?:{_QUALIFIER})[ _-])?(?:spam|junk|bulk|phishing)(?:[ -](?:{_DETAIL}))?"
    r"\??(?::| -+ |\?)\s*"
)
_PREFIXES = re.compile(r"(?:(?:\w{1,4}:|\[[^\]]*+\]|\W)\s*+)*+")  # "Re: [list] "


def model_text(document: Document) -> str:
    """Return the subject and body, up to the limit, with disguised spellings undone.

    >>> model_text(Document("1", "Ｈｉ", subject="[Possible Junk] Offer"))
    'offer\\nhi'
    """
    length = reach(document)
    text, _, hidden = document.text.partition(HIDDEN)
    text = _start(text, length)
    if hidden and len(text) < FILLED_BY_HIDDEN:
        text = f"{text}\n{hidden}"[:FILLED_BY_HIDDEN]
    if document.subject and (subject := untagged_subject(document)):
        text = f"{subject}\n{text}"
    return fold(text)[:length]


def reach(document: Document) -> int:
    """Return how many characters are read."""
    return MAX_MAIL_CHARACTERS if document.is_mail else MAX_TEXT_CHARS


def untagged_subject(document: Document) -> str:
    subject = _IN_BRACKETS.sub(_unless_tag, _start(document.subject, MAX_SUBJECT_CHARACTERS))
    return subject[tag.end() :] if (tag := _AS_PREFIX.match(subject)) else subject


def _unless_tag(found: re.Match[str]) -> str:
    """A filter writes before the author's words, or after them but then not in parentheses."""
    is_last = found.end() == len(found.string) and found[0][0] != "("
    before = _IN_BRACKETS.sub("", found.string[: found.start()])
    return "" if is_last or _PREFIXES.fullmatch(before) else found[0]


def _start(text: str, length: int) -> str:
    """Cut a text, without letting invisible characters use up the room."""
    if len(text) <= length:
        return text
    start = without_unseen(text[:length])
    return start if len(start) == length else without_unseen(text)[:length]
