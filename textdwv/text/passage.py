"""The passage of a document that the model reads."""

import re

from textdwv.text.document import Document
from textdwv.text.normalise import fold, without_unseen

MAX_CHARACTERS = 6000  # Reading further changed no corpus's errors.
MAX_SUBJECT_CHARACTERS = 1000

# What another filter adds to a subject is on all the junk and on no new mail. It is a few words
# and a score, in brackets or stars, or before a colon or dash at the start.
_VERDICT = (
    r"(?:anti)?spam\w{,12}|junk|bulk|phish(?:ing)?|suspicious|suspect(?:ed)?|unsolicited|uce|ube"
    r"|gr[ae]ymail|quarantined?|malware|virus|pourriel|ind[ée]sirable|no deseado|indesiderata"
    r"|спам|垃圾邮件|迷惑メール"
)
_OPENING, _CLOSING = r"[\[{(<*+=#【]", r"[\]})>*+=#】]"
_IN_BRACKETS = re.compile(
    rf"{_OPENING}(?<!{_OPENING}.){_OPENING}*+[ ?!]{{,4}}"
    rf"(?i:(?:[\w.]++[ _:-]{{1,2}}){{,3}}(?:{_VERDICT}))(?![^\W\d_])"
    rf"(?:[ _:=-]{{1,2}}[^\W\d]++){{,2}}(?:[\d ./?!%:,(-]|[+=](?=\d))*+{_CLOSING}++:?\s*"
)
_AS_PREFIX = re.compile(
    r"(?:(?:possibl[ey]|probabl[ey]|potential|likely|suspect(?:ed)?|maybe|marked as)[ _-])?"
    r"(?:spam|junk|bulk|phishing)(?:[ -](?:e-?mail|mail|low|med|high))?\??(?::| -+ |\?)\s*",
    re.IGNORECASE,
)


def model_text(document: Document) -> str:
    """Return the start of the subject and body, with disguised spellings undone.

    >>> model_text(Document("1", "Ｈｉ", subject="[Possible Junk] Offer"))
    'offer\\nhi'
    """
    text = _start(document.text, MAX_CHARACTERS)
    if document.subject and (subject := untagged_subject(document)):
        text = f"{subject}\n{text}"
    return fold(text)[:MAX_CHARACTERS]


def untagged_subject(document: Document) -> str:
    subject = _IN_BRACKETS.sub("", _start(document.subject, MAX_SUBJECT_CHARACTERS))
    return subject[tag.end() :] if (tag := _AS_PREFIX.match(subject)) else subject


def _start(text: str, length: int) -> str:
    """Cut a text, without letting invisible characters use up the room."""
    if len(text) <= length:
        return text
    start = without_unseen(text[:length])
    return start if len(start) == length else without_unseen(text)[:length]
