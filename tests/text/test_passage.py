import sys
import unicodedata

import pytest

from textdwv.text.document import Document
from textdwv.text.normalise import without_unseen
from textdwv.text.parse import parse
from textdwv.text.passage import model_text

TAGS = [
    *("[SPAM]", "***SPAM***", "*****SPAM(5.2)*****", "{Spam?}", "[Possible Junk]", "[BULK]"),
    *("[SUSPECTED SPAM]", "**JUNK**", "[Norton AntiSpam]", "[SPAM:####]", "SPAM:", "[!! SPAM]"),
    *("[Spam score: 7.1/5.0]", "Possible Spam -", "[Junk E-mail]", "<SPAM>", "++SPAM++", "[СПАМ]"),
    *("(Probable Phishing)", "[SPAM-LOW]", "[Spamverdacht]", "*** SPAM ***", "[SPAM] [BULK]"),
]


@pytest.mark.parametrize("tag", TAGS)
def test_another_filters_tag_does_not_count(tag):
    assert model_text(Document("1", "text", f"{tag} Offer")) == "offer\ntext"


@pytest.mark.parametrize("subject", ["spam filters", "[ilug] bulk order", "junk for sale (cheap)"])
def test_other_subjects_stay(subject):
    assert model_text(Document("1", "", subject)).strip() == subject


@pytest.mark.parametrize("unseen", ["\ufe0f", "\U000e0100", "\u3164", "\x01", "\u2064\u180b"])
@pytest.mark.parametrize("padding", [30, 200, 24_000])
def test_invisible_characters_use_up_no_room(unseen, padding):
    text = (unseen * padding).join("a" * (150_000 // padding))
    subject = unseen * 9000 + "hi"
    document = parse(f"Subject: {subject}\n\n{text} spam".encode())
    assert model_text(document).startswith("hi\n") and model_text(document).endswith("a spam")


def test_every_format_character_is_unseen():
    every = map(chr, range(sys.maxunicode + 1))
    assert not without_unseen("".join(c for c in every if unicodedata.category(c) == "Cf"))
