import sys
import unicodedata

import pytest

from textdwv import Classifier
from textdwv.text.document import HIDDEN, Document
from textdwv.text.normalise import without_unseen
from textdwv.text.parse import parse
from textdwv.vectors.view import model_text

TAGS = [
    *("[SPAM]", "***SPAM***", "*****SPAM(5.2)*****", "{Spam?}", "[Possible Junk]", "[BULK]"),
    *("[SUSPECTED SPAM]", "**JUNK**", "[Norton AntiSpam]", "[SPAM:####]", "SPAM:", "[!! SPAM]"),
    *("[Spam score: 7.1/5.0]", "Possible Spam -", "[Junk E-mail]", "<SPAM>", "++SPAM++", "[СПАМ]"),
    *("(Probable Phishing)", "[SPAM-LOW]", "[Spamverdacht]", "*** SPAM ***", "[SPAM] [BULK]"),
]


@pytest.mark.parametrize("tag", TAGS)
def test_another_filters_tag_does_not_count(tag):
    assert model_text(Document("1", "text", f"{tag} Offer")) == "offer\ntext"


@pytest.mark.parametrize(
    ("subject", "left"),
    [("Re: [ilug] [SPAM] Offer", "re: [ilug] offer"), ("Offer ***SPAM***", "offer")],
)
def test_a_tag_may_follow_a_prefix_or_the_subject(subject, left):
    assert model_text(Document("1", "", subject)).strip() == left


SUBJECTS = ["spam filters", "[ilug] bulk order", "junk for sale (cheap)", "rice, 10 kg (bulk)"]
SUBJECTS += ["order (10 kg bulk) today", "[bulk order] rice", "(junk removal) quote"]
SUBJECTS += ["i *suspect* not", "lunch (eggs and spam) today", "[flu virus] clinic hours"]


@pytest.mark.parametrize("subject", SUBJECTS)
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


def test_hidden_text_counts_only_where_little_shows():
    start = "Content-Type: text/html\n\n<p hidden>decoy</p>"
    assert model_text(parse(f"{start}Hi".encode())) == "hi\ndecoy"
    long = parse(f"{start}{'word ' * 50}".encode())
    assert "decoy" in long.text and "decoy" not in model_text(long)


@pytest.mark.parametrize("kind", ["plain", "html"])
def test_a_sender_cannot_pass_text_off_as_hidden(kind):
    body = f"<pre>{'word ' * 50}{HIDDEN}offer"
    assert model_text(parse(f"Content-Type: text/{kind}\n\n{body}".encode())).endswith("offer")


def test_a_long_document_counts_to_its_end():
    notice = " ".join(f"clause{number} applies" for number in range(3000))
    topics = {"parcel": "my parcel has not arrived", "invoice": "the invoice shows a wrong sum"}
    examples = [(f"{notice} {n} {text}", label) for label, text in topics.items() for n in range(9)]
    model = Classifier.train(*zip(*examples, strict=True))
    results = model.classify([f"{notice} where is my parcel", f"{notice} a wrong invoice"])
    assert [result.label for result in results] == ["parcel", "invoice"]
