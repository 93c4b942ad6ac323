"""Learn from what the user has done in the mailbox: moves, junk keywords and sent mail."""

from collections import defaultdict

from textdwv.delivery.sort.clerk import Clerk
from textdwv.delivery.sort.journal import Trace
from textdwv.delivery.sort.run import Action, is_stub, read
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Judge
from textdwv.model.teaching import teachable
from textdwv.sources.mail.filed import digest
from textdwv.text.document import Document
from textdwv.text.parse import parse


def learn(clerk: Clerk, classifier: Classifier, judge: Judge) -> list[Action]:
    """Teach what the user's moves and keywords say. A move comes before a keyword."""
    filing, apply = clerk.filing, clerk.journal.writable
    lessons: dict[Trace, str] = {}
    only_if_wrong = set()
    for trace in clerk.journal.present():
        if label := trace.moved_from and filing.lesson(trace.moved_from, trace.folder):
            lessons[trace] = label
        elif label := _keyword_lesson(trace, _keyword(clerk, trace), filing.labels, filing.inbox):
            lessons[trace] = label
            # Some clients put $NotJunk on all that they let pass. That is no news if we agree.
            if label != SPAM and filing.labels[trace.folder] != SPAM:
                only_if_wrong.add(trace)
        else:
            _heed(clerk, trace)
    actions = []
    for batch in read(clerk, lessons):
        doubted = [trace for trace in batch if trace in only_if_wrong]
        results = zip(doubted, judge([batch[trace] for trace in doubted]), strict=True)
        agreed = {trace for trace, result in results if result.verdict not in (SPAM, UNSURE)}
        by_label: dict[str, dict[Trace, Document]] = defaultdict(dict)
        for trace, document in batch.items():
            if trace not in agreed and teachable(document) and not is_stub(document):
                by_label[lessons[trace]][trace] = document
        for label, group in by_label.items():
            try:
                if apply:
                    classifier.learn(list(group.values()), label)
            except InputError as error:
                clerk.notes.append(f"Cannot learn your mail as {label}: {error}")
                continue
            for trace, document in group.items():
                action = Action.of("learn", trace, document, label, trace.folder)
                actions.append(action._replace(source=trace.moved_from or trace.folder))
                if trace.verdict == label:  # The user has confirmed our filing.
                    trace.settle()
        for trace in batch:
            _heed(clerk, trace)
    clerk.journal.save()
    return actions


def note_sent(clerk: Clerk, classifier: Classifier) -> None:
    """Tell the model of the sent mail that it has not heard of."""
    facts, mailbox = clerk.journal.facts, clerk.mailbox
    model, noted = facts.get("sent", (None, ()))
    noted = set(noted if model == classifier.path else ())
    present: set[str] = set()
    for folder in clerk.filing.sent:
        hashes = {key: digest(f"{folder}/{key}") for key in mailbox.listing(folder)}
        present.update(hashes.values())
        if new := dict(mailbox.headers(folder, [k for k in hashes if hashes[k] not in noted])):
            classifier.note_sent(map(parse, new.values()))
            noted.update(hashes[key] for key in new)
    facts["sent"] = [classifier.path, sorted(noted & present)]


def _keyword(clerk: Clerk, trace: Trace) -> str:
    return clerk.listed.get(trace.folder, {}).get(trace.key or "", "")


def _heed(clerk: Clerk, trace: Trace) -> None:
    trace.moved_from, trace.keyword = None, _keyword(clerk, trace)


def _keyword_lesson(trace: Trace, keyword: str, labels: dict[str, str], inbox: str) -> str | None:
    if not keyword or keyword == trace.keyword:
        return None
    by_folder = labels[trace.folder]
    # A keyword of unknown age is older than the filing in a folder that the user keeps.
    if trace.keyword is None and trace.folder != inbox and (by_folder, keyword) != (SPAM, HAM):
        return None
    return keyword if keyword == SPAM or by_folder in (SPAM, UNSURE) else by_folder
