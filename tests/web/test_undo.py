"""Random decisions, undos, withdrawals, refits and restarts keep the three stores in agreement."""

import random

import pytest

from textdwv import Classifier
from textdwv.review.mailbox import open_source
from textdwv.review.session import Review
from textdwv.sources.options import ReadOptions
from textdwv.text.parse import parse

FOLDERS = {"ham": "INBOX", "spam": "Junk", "Receipts": "Receipts"}
ACTIONS = "teach teach teach block relabel withdraw withdraw skip undo undo restart refit"


def started(user, path):
    model = Classifier.load(path, auto_refit=False)
    review = Review(open_source(user.name, ReadOptions(), model.labels), model, model.path)
    review.decisions.finish_filing()
    for batch in review.source.batches():
        review.add(batch)
    review.reading = False
    return review


def stop(review):
    review.source.thread.shutdown()
    review.source.filer.mailbox.close()


def state(user, model):
    examples = {x.id: (x.label, x.taught, x.added) for x in model.examples()}
    return examples, model.senders.list(), user.contents()


@pytest.mark.parametrize(("kind", "seed"), [("maildir", 0), ("imap", 2)])
def test_random_reviews(kind, seed, mail, cli, request, tmp_path):
    user = request.getfixturevalue(f"{kind}_user")
    user, rng = user() if callable(user) else user, random.Random(seed)
    user.create("Junk", "Receipts")
    labels = list(FOLDERS) * 12
    examples = list(map(mail, labels))
    Classifier.train(examples, labels).save(path := tmp_path / "small.dwv")
    model = Classifier.load(path, auto_refit=False)
    model.senders.block("spam@example.org")
    messages = [examples[0], *(mail(label) for label in ["ham", "spam"] * 3)]
    for message in messages:
        user.add("INBOX", message)
    cli("sort", user.name, "--apply", "--model", path)
    names = {parse(message).id: parse(message).subject for message in messages}
    homes = {id: user.where(name) for id, name in names.items()}
    assert sorted(map(tuple, homes.values())) == [("INBOX",)] * 4 + [("Junk",)] * 3

    def observed():
        review.source.thread.submit(int).result()
        return state(user, model)

    review = started(user, path)
    states = [observed()]  # Before each decision that stands, and then now.
    skips = []  # Which of those decisions are skips.
    for _ in range(60):
        action, label = rng.choice(ACTIONS.split()), rng.choice(list(FOLDERS))
        waiting = list(filter(review.queue.is_open, names))
        lessons = [id for id in names if (x := model.example(id)) and x.taught]
        ids = lessons if action in ("relabel", "withdraw") else waiting
        if action == "undo" and skips:
            review.undo(review.last_decision().number)
            states.pop(), skips.pop()
        elif action == "restart":
            stop(review)
            review = started(user, path)
            states[1:] = [after for after, skip in zip(states[1:], skips, strict=True) if not skip]
            skips = [False] * (len(states) - 1)
        elif action == "refit":
            model.refit()
        elif action != "undo" and ids:
            some = rng.sample(ids, rng.randint(1, min(2, len(ids))))
            if action == "skip":
                review.skip(some)
            elif action == "withdraw":
                review.withdraw(some[0])
            else:
                rule = "block" if action == "block" else ""
                review.teach(some, "spam" if rule else label, rule, action == "relabel")
            states.append(observed())
            skips.append(action == "skip")
        assert observed() == states[-1] and not review.source.notes, action

        junked = {item.id for item in review.queue.junked()}
        skipped = review.queue.counts()["skipped"]
        for id, name in names.items():
            [folder], example = user.where(name), model.example(id)
            if example and example.taught:
                assert folder == FOLDERS[example.label] and not review.queue.is_open(id)
            elif review.queue.is_open(id):
                assert folder == ("Junk" if id in junked else "INBOX"), action
            else:
                skipped -= 1
        assert skipped == 0, "each message without a lesson is on a page"
    while decision := review.last_decision():
        review.undo(decision.number)
    assert observed() == states[0]
    stop(review)
