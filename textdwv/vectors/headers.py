"""The view of who sent a message, with what program, and by which route."""

import re
from collections.abc import Sequence

import numpy as np
from stringzilla import count

from textdwv.fields import VALUE
from textdwv.senders.identity import Identity, identity
from textdwv.text.document import Document
from textdwv.vectors import hashing
from textdwv.vectors.rows import Rows, run_starts
from textdwv.vectors.view import Passages, View

MAX_FIELD_BYTES = 300  # One long field must not drown the others.
MAX_EXTENSION_BYTES = 120  # An "X-" field holds one name or address.
MAX_HOPS = 12  # From the top, where the receiver's own are.

# Only named fields are read, so that no filter's verdict, mailbox state, signature or time can
# count, whatever it is called. Nor do the fields of a reply, which anyone can invent.
_NAMES = rb"""
    from|to|cc|reply-to|sender|return-path|errors-to|message-id
    |list-(?:id|post|unsubscribe)|mailing-list|mail-followup-to|precedence|auto-submitted
    |mime-version|content-(?:type|transfer-encoding|disposition|class|language)
    |user-agent|organization|importance
    |x-(?:mailer|mimeole|priority|msmail-priority|originating-ip|sender|accept-language
        |beenthere|mailman-version|loop)
"""
_HOP = rb"received:[^;\n]*+(?:\n[ \t][^;\n]*+)*+"  # It ends at the semicolon before its date.
_FIELD = re.compile(
    rb"(\n(?=[acefilmoprstux])(?:%b|(%b):%b))" % (_HOP, _NAMES, VALUE), re.IGNORECASE | re.VERBOSE
)
# Numbers in headers are mostly serial, so only their shape counts. Common signs only part words.
_SHAPES = bytes.maketrans(b'123456789.@<>()[]:;,/-_="', b"0" * 9 + b" " * 16)


def header_fields(document: Document) -> bytes:
    """Return the fields that count, and the attachments' names.

    Only the first field of a name counts, so that no kind can crowd out another. Servers write
    above the author's fields, so where they did, a hop below is the sender's own work.
    """
    kept, seen, hops = [], set(), 0
    for field, name in _FIELD.findall(b"\n" + document.headers):
        if not name:  # The pattern captures no name for Received.
            hops += 1
            if hops <= MAX_HOPS:
                kept.append(field[:MAX_FIELD_BYTES])
            continue
        name = name.lower()
        if hops and name == b"from":
            hops = MAX_HOPS
        if name not in seen:
            seen.add(name)
            kept.append(field[: MAX_EXTENSION_BYTES if name[:2] == b"x-" else MAX_FIELD_BYTES])
    attached = " ".join(document.attachments)[:MAX_FIELD_BYTES].encode(errors="replace")
    return b"".join([*kept, b"\n", attached])


def header_words(fields: bytes) -> bytes:
    return fields.translate(_SHAPES)


# Against 1 for a word of the headers. A message has few traits, and a hundred such words.
RECIPIENT_WEIGHT, TRAIT_WEIGHT = 3.0, 2.0
MAX_TO = 3  # Addresses read from the To field.
MAX_MENTIONS = 6

Traits = dict[bytes, float]  # Each is a phrase that an explanation can show, with its weight.

_ADDRESS = rb"([\w.+=-]++@[\w.-]++)"
_ADDRESSEE = re.compile(rb"(?<![\w.+=-])" + _ADDRESS)
_ENVELOPE_TO = re.compile(rb"for(?<=\sfor)\s++<?" + _ADDRESS)
# A server writes the name that it looked up for its client's address as "(host [address])".
_RELAY = re.compile(rb"\(([\w.-]++)\s*+\[")
_KINDS = bytes(
    ord("0") if chr(byte) in "0123456789" else
    ord("a") if byte >= 0x80 or chr(byte).isalpha() else
    byte if byte == 0 or chr(byte).isprintable() else ord(" ")
    for byte in range(256)
)  # fmt: skip


def traits(documents: Sequence[Document], fields: Sequence[bytes]) -> list[Traits]:
    """Return each document's traits, given its ``header_fields``. A plain text has none."""
    senders = [document.sender[:MAX_FIELD_BYTES].encode(errors="replace") for document in documents]
    dates = [document.date[:MAX_FIELD_BYTES].encode(errors="replace") for document in documents]
    forms = _forms(senders + dates)
    people = list(map(identity, documents))
    return list(map(_traits, documents, people, fields, forms, forms[len(senders) :]))


def _traits(
    document: Document, who: Identity, fields: bytes, sender_form: bytes, date_form: bytes
) -> Traits:
    if not document.is_mail:
        return {}
    size = 0
    for part in document.parts:
        size += len(part.content)
    found = {
        b"From like" + sender_form: TRAIT_WEIGHT,
        b"Date like" + date_form: TRAIT_WEIGHT,
        b"under %d characters" % (1 << size.bit_length()): TRAIT_WEIGHT,
    }
    fields, to = fields.lower(), who.fields.get(b"to", b"")[: MAX_FIELD_BYTES - len("\nTo:")]
    for address in _ADDRESSEE.findall(to.lower())[:MAX_TO] + _ENVELOPE_TO.findall(fields):
        found[b"sent to " + address] = RECIPIENT_WEIGHT
    if domain := who.domain.encode():
        mentions = min(count(fields, domain), MAX_MENTIONS)
        found[b"sender's domain named %d times" % mentions] = TRAIT_WEIGHT
        own = mentions > 1 and b".%b " % domain in b".%b " % b" .".join(_RELAY.findall(fields))
        found[b"relayed by sender's domain" if own else b"relayed by others"] = TRAIT_WEIGHT
    return found


def _forms(values: Sequence[bytes]) -> list[bytes]:
    """Reduce runs of letters to "a" and of digits to "0". What is left marks the sender's program.

    >>> _forms([b"Mon, 9 Apr 2007 08:05 -0400", b"", b'"Ann" <ann@example.org>'])
    [b' a, 0 a 0 0:0 -0', b' ', b' "a" <a@a.a>']
    """
    data = b"\0 ".join([b"", *[value.replace(b"\0", b" ") for value in values]])
    kinds = np.frombuffer(data.translate(_KINDS), np.uint8)
    return kinds.take(run_starts(kinds)).tobytes().split(b"\0")[1:]


def _count(batch: Passages) -> Rows:
    fields = list(map(header_fields, batch.documents))
    words = hashing.words(list(map(header_words, fields)))
    whole = hashing.phrases(traits(batch.documents, fields))
    counts = hashing.count(len(fields), (words, 0.0), (hashing.pairs(words), 0.0), whole)
    return counts._replace(values=np.maximum(counts.values, 1))  # A word counts once.


def _names(document: Document) -> dict[int, str]:
    fields = header_fields(document)
    [phrases] = traits([document], [fields])
    return hashing.phrase_names(phrases) | hashing.word_names(header_words(fields))


# Every header has features all its own. A prototype could get its examples right by those alone,
# and learn too little from the features that new mail will share.
HEADERS = View(
    _count, (1.4, 1.5, 2.0, 2.5), feature_names=_names, mail_only=True, slack=20, min_examples=2
)
