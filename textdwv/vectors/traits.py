"""Facts about a message as a whole, which say something even of a sender never seen before."""

import re
from collections.abc import Sequence

import numpy as np
from stringzilla import count

from textdwv.senders.identity import Identity, identity
from textdwv.text.document import Document
from textdwv.vectors.headers import MAX_FIELD_BYTES
from textdwv.vectors.rows import run_starts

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
