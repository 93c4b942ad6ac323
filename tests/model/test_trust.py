"""Verdicts are cautious where they should be, and deaf to what a sender or a relay can fake."""

import random

import pytest

from textdwv import Classifier

TOPICS = {
    "kitchen": ["bake the bread in the oven", "simmer the soup and bake a pie"],
    "garage": ["change the oil and the tyres", "the engine needs oil and a belt"],
}
FOREIGN = ["", " \n", "ხვალ შვიდზე მეტროსთან შევხვდებით.", "ነገ ከሰዓት በኋላ እንገናኛለን"]
ADDED_FIELDS = [
    b"X-Spam-Status: Yes, score=31.0\n\ttests=BAYES_99\nX-Spam-Flag: YES\nX-Bogosity: Spam\n",
    b"X-Rspamd-Score: -9\nX-Some-New-Filter: clean\nIn-Reply-To: <1@example.org>\n",
    b"Status: RO\nX-Keywords: Junk\nX-Gmail-Labels: Spam\nX-Mozilla-Status: 0001\n",
    b"DKIM-Signature: v=1; b=%b\nARC-Seal: i=1; b=%b\n" % ((b"\n\tQUJDRA" * 600,) * 2),
]


def from_topics(topics):
    pairs = [(text, label) for label, texts in topics.items() for text in texts]
    return Classifier.train(*zip(*pairs, strict=True))


@pytest.mark.parametrize("text", FOREIGN)
def test_the_unknown_is_unsure(trained, labelled, text):
    headers = labelled[0].headers.replace(b"Subject:", b"X-Was:").replace(b"Content-", b"X-")
    headers = b"From: new@example.net\n" + headers
    assert trained.classify_one(text).verdict == "unsure"
    if text.strip():  # Even by a known route.
        assert trained.classify_one(headers + b"\n" + text.encode()).verdict == "unsure"


@pytest.mark.parametrize("fields", ADDED_FIELDS, ids=lambda fields: fields[:12])
def test_added_fields_change_no_score(trained, sample, fields):
    altered = trained.classify([fields + document.raw for document in sample])
    assert [row.scores for row in altered] == [row.scores for row in trained.classify(sample)]


@pytest.mark.parametrize("tag", [b"[SPAM]", b"***SPAM***", b"{Spam?}", b"[Possible spam]"])
def test_a_filters_subject_tag_changes_no_score(trained, sample, tag):
    tagged = sample[0].raw.replace(b"Subject:", b"Subject: " + tag, 1)
    assert trained.classify_one(tagged).scores == trained.classify_one(sample[0]).scores


@pytest.mark.parametrize(
    "disguise", ["сlаim уоur рrizе", "ᴄʟᴀɪᴍ ʏᴏᴜʀ ᴘʀɪᴢᴇ", "cl\u200baim your pri\u200dze"]
)
def test_disguised_letters_change_no_score(trained, disguise):
    plain, disguised = trained.classify(
        [f"{words} now" for words in ("claim your prize", disguise)]
    )
    assert plain.scores == disguised.scores


def test_spam_needs_more_evidence_than_ham(trained, sample):
    rows = list(trained.classify(sample))
    for label, expected in (("ham", "ham"), ("spam", "unsure")):
        row = min((row for row in rows if row.label == label), key=lambda row: row.confidence)
        again = trained.classify_one(sample[row.index], threshold=row.confidence - 1e-6)
        assert again.verdict == expected


def test_two_examples_of_each_label():
    rows = from_topics(TOPICS).classify(["bake a cake in the oven", "oil for the engine"])
    assert [row.label for row in rows] == ["kitchen", "garage"]


def test_a_class_of_one_example():
    model = from_topics(TOPICS | {"garden": ["prune the roses and water the lawn"]})
    assert model.classify_one("water the roses").label == "garden"


@pytest.mark.parametrize("sizes", [[250, 5], [4] * 100], ids=["50 to 1", "100 labels"])
def test_imbalance_and_many_labels(sizes):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghij", k=6)) for _ in range(50 + 12 * len(sizes))]

    def text(label):
        own = words[50 + 12 * label :][:12]
        return " ".join(rng.sample(words[:50], 10) + rng.sample(own, 5))

    model = from_topics({str(n): [text(n) for _ in range(size)] for n, size in enumerate(sizes)})
    asked = [number % len(sizes) for number in range(100)]
    rows = model.classify(map(text, asked))
    assert sum(row.label == str(label) for row, label in zip(rows, asked, strict=True)) >= 95
