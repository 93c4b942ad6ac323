"""Gather the clues to each message from the user's rules, sent mail and examples."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.model.scoring import clues
from textdwv.model.scoring.clues import Clue, Odds, doubt
from textdwv.model.scoring.copies import Echo, Echoes, lone_echoes
from textdwv.model.scoring.history import (
    ADDRESS,
    AUTHOR,
    DOMAIN,
    MESSAGE_ID,
    NAME,
    SERVER,
    UNKNOWN,
    History,
    Record,
    hashed,
    keys,
    plain_name,
    record,
)  # fmt: skip
from textdwv.model.scoring.lookalikes import Lookalikes
from textdwv.model.storage.senders import Acquaintance
from textdwv.text.addresses import registrable
from textdwv.text.document import Document
from textdwv.text.identity import Identity, identity

FORWARDER_EXAMPLES = 3  # Anyone can send through a mailing service that once wrote to the user.
ECHO_ODDS = 60  # The most that a lesson adds to the log odds, for each unit of resemblance.

Template = Callable[[int], str | None]  # The known domain whose mail a batch's document copies.


class Known:
    """One set of examples, prepared for the questions below."""

    def __init__(self, history: History) -> None:
        self.history, self.echoes, self.lookalikes = history, Echoes(history), Lookalikes(history)


class Senders:
    def __init__(self, known: Sequence[Known], acquaintances: Sequence[Acquaintance]) -> None:
        self._known, self._acquaintances = known, acquaintances
        self._histories = [some.history for some in known]
        self._servers = set().union(*(history.servers for history in self._histories))
        self._taught = [h for h in self._histories if h.memory.taught.any()]
        self._knows_junk = any(
            h.memory.identities[h.is_spam, AUTHOR].any() for h in self._histories
        )
        self._written = [some for some in acquaintances if some.written]
        self._ruled = [some.rules for some in reversed(acquaintances) if some.rules]

    def clues(
        self,
        documents: Sequence[Document],
        rows: slice,
        odds: Floats,
        prints: Callable[[], Ints],
        template: Template,
    ) -> list[list[Clue]]:
        """Judge some rows of a batch. ``odds`` has the fields of `Odds` for each document."""
        documents, odds = documents[rows], odds[rows]
        people = list(map(identity, documents))
        hashes = list(map(keys, people))
        tallies = self._tallies(np.array(hashes)[:, :SERVER]).tolist()
        echoes = {}
        if self._taught:
            echoes = lone_echoes(
                [some.echoes for some in self._known], prints()[rows], odds[:, 0] > 0
            )
        cases = zip(documents, people, hashes, tallies, map(Odds._make, odds.tolist()), strict=True)
        return [
            self._clues(*case, echoes.get(row), partial(template, rows.start + row))
            for row, case in enumerate(cases)
        ]

    def _clues(
        self, document: Document, who: Identity, hashes: list[int], tallies: list[list[int]],
        odds: Odds, echo: Echo | None, template: Callable[[], str | None],
    ) -> list[Clue]:  # fmt: skip
        if clues.GTUBE in document.text:
            return [Clue("It holds GTUBE, the test text for spam filters.", least=clues.CERTAIN)]
        if not document.is_mail:
            return []
        checked = hashes[SERVER] in self._servers
        passed = checked and who.passed
        address, author, domain, name, mailing_list = [
            record(some, passed) if any(some) else UNKNOWN for some in tallies
        ]
        # A sender who always passed is forged unless they pass, whatever the server calls it.
        past = address if address.wanted else domain
        used_to_pass = past.passed > past.wanted / 2
        failed = who.failed or (checked and not passed and used_to_pass)
        if failed and checked and self._is_forwarded(who, mailing_list):
            failed = False
        rule, allowed = self._rule(who)
        if rule and not allowed:
            return [Clue(f"You have blocked {rule}.", least=clues.CERTAIN)]
        if rule and not failed:
            return [Clue(f"You have allowed {rule}.", most=-clues.CERTAIN)]
        trust = None if failed else self._trust(who, hashes, passed)
        if trust:
            return [trust, *(c._replace(nudge=0) for c in clues.from_lures(document, who, True))]
        found = []
        known = bool(address.wanted or author.wanted or (domain.wanted and not who.is_list_address))
        # Some senders fail every time. Their kept mail shows that, and is their record.
        claimed = failed and not address.wanted and (rule or self._trust(who, hashes, passed))
        if (failed and used_to_pass) or claimed:
            found.append(
                doubt(
                    f"It claims to be from {who.address or who.domain}, whom you know, "
                    "but fails authentication.",
                    2,
                )
            )
        elif failed and not known:
            found.append(doubt(f"It fails authentication for {who.domain}."))
        if not (failed and used_to_pass) and not _is_to_itself(who, passed):
            found += clues.from_history(who, author, domain, passed)
        if not known and not mailing_list.wanted:
            found += self._imitations(who, name, odds.whole, template)
        found += clues.from_lures(document, who, known or mailing_list.wanted > 0)
        if passed or not self._knows_junk:  # Or else the user's own junk says what such mail is.
            found += clues.from_plainness(document, who, odds.whole)
        if echo and not _agrees(who, author, odds.whole > 0, failed):
            found.append(_alone(echo, odds.whole))
        if odds.whole < clues.NOT_HAM and not any(clue.vouches for clue in found):
            found += clues.from_disagreement(
                document, odds, bool(who.mailing_list and not mailing_list.wanted)
            )
        return found

    def _tallies(self, hashes: Ints) -> Ints:
        first, *later = self._histories
        return sum((history.tallies(hashes) for history in later), first.tallies(hashes))

    def _kept_from(self, kind: int, text: str) -> int:
        return record(self._tallies(np.array(hashed(kind, text))).tolist(), False).wanted

    def _is_forwarded(self, who: Identity, mailing_list: Record) -> bool:
        """Tell whether a list or a domain that the user knows has passed the message on."""
        checks = who.checks.checks if who.checks else ()
        vouching = {registrable(c.domain) for c in checks if c.result == "pass" and c.domain}
        if mailing_list.wanted and registrable(who.mailing_list.rpartition("@")[2]) in vouching:
            return True
        kept = (self._kept_from(DOMAIN, domain) for domain in vouching - {who.domain})
        return max(kept, default=0) >= FORWARDER_EXAMPLES

    def _rule(self, who: Identity) -> tuple[str, bool]:
        """Return the most specific rule of the user's that names this sender."""
        for rules in self._ruled:
            labels = who.address.rpartition("@")[2].split(".")
            for name in (who.address, *(".".join(labels[at:]) for at in range(len(labels)))):
                if name in rules:
                    return name, rules[name]
        return "", False

    def _trust(self, who: Identity, hashes: list[int], passed: bool) -> Clue | None:
        """Return the clue that the user wants this mail, unless they have since reported it."""
        if not (self._written or self._taught) or _is_to_itself(who, passed):
            return None
        acts = ["reported"] if passed else ["reported", "reported unproven"]
        reported = max(self._taught_at(hashes[ADDRESS], act) for act in acts)
        answered = [hashed(MESSAGE_ID, id) for id in who.message_ids(b"in-reply-to", b"references")]
        if max(map(self._written_at, answered), default=0) > reported:
            return Clue("It replies to a message of yours.", most=clues.HAM)
        if self._written_at(hashes[ADDRESS]) > reported:
            return Clue(f"You have written to {who.address}.", most=clues.HAM)
        if self._taught_at(hashes[AUTHOR], "rescued") > reported:
            most = clues.NOT_LABELLED_SPAM if who.is_relay else clues.HAM
            return Clue(f"You have taught mail from {who.address} as wanted.", most=most)
        return None

    def _taught_at(self, key: int, act: str) -> int:
        return key and max((h.taught_at.get((key, act), 0) for h in self._taught), default=0)

    def _written_at(self, key: int) -> int:
        for some in self._written:
            at = bisect_left(some.written, key)
            if key and at < len(some.written) and some.written[at] == key:
                return some.times[at]
        return 0

    def _imitations(
        self, who: Identity, name: Record, odds: float, template: Callable[[], str | None]
    ) -> Iterator[Clue]:
        """Yield the first way in which an unknown sender poses as a known one."""
        if odds > clues.CERTAIN:  # Nothing is left to decide.
            return
        for lookalikes in (some.lookalikes for some in self._known):
            if not who.is_free_mail and (real := lookalikes.of_domain(who)):
                yield doubt(f"Its domain, {who.domain}, looks like {real}, which you know.", 2)
                return
        brands = [domain for some in self._known for domain in some.lookalikes.in_name(who)]
        # A domain stands for a name only if its own mail goes by that name.
        brands = [
            d
            for d in brands
            if self._kept_from(NAME, plain_name(d.partition(".")[0])) or d in who.name.lower()
        ]
        if (name.wanted > 1 and not who.is_relay) or brands:
            yield doubt(f"You know the name {who.name[:60]}, but not from {who.address}.", 1.5)
        elif real := template():
            yield doubt(f"It copies mail that you keep from {real}, but is from {who.address}.")


def _is_to_itself(who: Identity, passed: bool) -> bool:
    """Spam often bears its recipient's own address."""
    to = who.fields.get(b"to", b"").lower()
    return (
        not passed
        and not who.mailing_list
        and bool(who.address)
        and b"<%b>" % who.address.encode() in b"<%b>" % to.strip()
    )


def _agrees(who: Identity, author: Record, spam: bool, failed: bool) -> bool:
    """Tell whether the sender's own record is all on one side."""
    if spam:
        return author.junk > 0 and not author.wanted and not who.is_relay
    return author.wanted > 0 and not failed


def _alone(echo: Echo, odds: float) -> Clue:
    kind = "spam" if odds > 0 else "wanted"
    sentence = (
        f"It shares {echo.resemblance:.0%} of its wording with a message that you taught as {kind}"
    )
    sentence += ", but one lesson does not decide alone." if echo.lead else "."
    if odds > 0:
        return Clue(sentence, most=max(clues.NOT_SPAM, odds - ECHO_ODDS * echo.lead))
    return Clue(sentence, least=min(clues.NOT_HAM, odds + ECHO_ODDS * echo.lead))
