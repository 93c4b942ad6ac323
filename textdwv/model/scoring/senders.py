"""Gather the clues to each message from the user's rules, sent mail and examples."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.model.scoring import clues, history
from textdwv.model.scoring.clues import Clue, Odds, doubt
from textdwv.model.scoring.copies import Echo, Echoes, lone_echoes
from textdwv.model.scoring.history import AUTHOR, SERVER, UNKNOWN, History, Record, record
from textdwv.model.scoring.lookalikes import Lookalikes
from textdwv.model.scoring.trusted import Trusted
from textdwv.model.storage.senders import Acquaintance
from textdwv.senders.addresses import registrable
from textdwv.text.document import Document
from textdwv.senders.identity import Identity, identity

FORWARDER_EXAMPLES = 3  # Anyone can send through a mailing service that once wrote to the user.
ECHO_ODDS = 60  # The most that a lesson adds to the log odds, for each unit of resemblance.
SAME_WORDS = 0.85  # A message that resembles a lesson less than this shares only its frame.


class Known:
    """One set of examples, prepared for the questions below."""

    def __init__(self, examples: History) -> None:
        self.history, self.echoes, self.lookalikes = (
            examples,
            Echoes(examples),
            Lookalikes(examples),
        )


class Sender(NamedTuple):
    """A message's sender, with the examples that share each of its keys."""

    who: Identity
    keys: list[int]
    check: int
    used_to_pass: bool
    address: Record
    author: Record
    domain: Record
    name: Record
    mailing_list: Record

    @property
    def is_known(self) -> bool:
        return bool(self.address.wanted or self.author.wanted or self.domain.wanted)


class Senders:
    def __init__(self, known: Sequence[Known], acquaintances: Sequence[Acquaintance]) -> None:
        self._known, self._histories = known, [some.history for some in known]
        self._trusted = Trusted(self._histories, acquaintances)
        self._servers = set().union(*(some.servers for some in self._histories))
        self._has_lessons = any(some.memory.taught.any() for some in self._histories)
        self._knows_junk = any(
            h.memory.identities[h.is_spam, AUTHOR].any() for h in self._histories
        )

    def find(self, documents: Sequence[Document]) -> list[Sender]:
        people = list(map(identity, documents))
        keys = list(map(history.keys, people))
        tallies = self._tallies(np.array(keys)[:, :SERVER]).tolist()
        return list(map(self._sender, people, keys, tallies))

    def clues(
        self,
        documents: Sequence[Document],
        rows: slice,
        odds: Floats,
        prints: Callable[[], Ints],
        template: Callable[[int], str | None],
    ) -> list[list[Clue]]:
        """Judge some rows of a batch. ``odds`` has the fields of `Odds` for each document.

        ``template`` gives the known domain whose mail a row copies.
        """
        senders, odds, echoes = self.find(documents[rows]), odds[rows], {}
        if self._has_lessons:
            suspect = (odds[:, 0] > 0) | [sender.author.reported > 0 for sender in senders]
            failed = [sender.check == history.FAILED for sender in senders]
            echoes = lone_echoes([k.echoes for k in self._known], prints()[rows], suspect, failed)
        cases = zip(documents[rows], senders, map(Odds._make, odds.tolist()), strict=True)
        return [
            self._decisive(document, sender)
            or self._weighty(
                document, sender, own, echoes.get(n), partial(template, rows.start + n)
            )
            if document.is_mail
            else []
            for n, (document, sender, own) in enumerate(cases)
        ]

    def _sender(self, who: Identity, keys: list[int], tallies: list[list[int]]) -> Sender:
        checked = keys[SERVER] in self._servers
        unproven, passing = (tallies[0] if any(tallies[0][:2]) else tallies[history.DOMAIN])[:2]
        check = history.PASSED if checked and who.passed else history.UNPROVEN
        # A sender who mostly passed is forged unless they pass, whatever the server calls it.
        if who.failed or (checked and not who.passed and passing > unproven):
            excused = checked and self._is_forwarded(who, any(tallies[history.LIST][:2]))
            check = history.UNPROVEN if excused else history.FAILED
        records = [record(some, check) if any(some) else UNKNOWN for some in tallies]
        return Sender(who, keys, check, passing > unproven, *records)

    def _decisive(self, document: Document, sender: Sender) -> list[Clue]:
        """Return the clues that come from the user's own word, which leaves no need for others."""
        if clues.GTUBE in document.text:
            return [Clue("It holds GTUBE, the test text for spam filters.", least=clues.CERTAIN)]
        rule, allowed = self._trusted.rule(sender.who)
        if rule and not allowed:
            return [Clue(f"You have blocked {rule}.", least=clues.CERTAIN)]
        if sender.check == history.FAILED:
            return []
        if rule:
            return [Clue(f"You have allowed {rule}.", most=-clues.CERTAIN)]
        if trust := self._trusted.clue(sender.who, sender.keys, sender.check):
            lures = clues.from_lures(document, sender.who, known=True)
            return [trust, *(clue._replace(nudge=0) for clue in lures)]
        return []

    def _weighty(
        self, document: Document, sender: Sender, odds: Odds, echo: Echo | None,
        template: Callable[[], str | None],
    ) -> list[Clue]:  # fmt: skip
        who, passed = sender.who, sender.check == history.PASSED
        found = list(self._forgery(sender)) if sender.check == history.FAILED else []
        has_record = sender.author is not UNKNOWN or sender.domain is not UNKNOWN
        forged = sender.check == history.FAILED and sender.used_to_pass
        if has_record and not forged and (passed or not self._trusted.is_own(who)):
            framed = bool(echo and echo.resemblance < SAME_WORDS)
            found += clues.from_history(who, sender.author, sender.domain, passed, framed)
        known = sender.is_known or sender.mailing_list.wanted > 0
        if not known and odds.whole < clues.CERTAIN:
            found += self._imitations(sender, template)
        found += clues.from_lures(document, who, known)
        if passed or not self._knows_junk:  # Or else the user's own junk says what such mail is.
            found += clues.from_plainness(document, who, odds.whole)
        if echo and echo.is_spam == (odds.whole > 0) and not _agrees(sender, echo):
            found.append(_alone(echo, odds))
        if odds.whole < clues.NOT_HAM and not any(clue.vouches for clue in found):
            new_list = bool(who.mailing_list and not sender.mailing_list.wanted)
            found += clues.from_disagreement(document, odds, new_list)
        return found

    def _forgery(self, sender: Sender) -> Iterator[Clue]:
        """Some senders fail authentication every time. Their kept mail shows that."""
        who = sender.who
        named = self._trusted.rule(who)[0] or self._trusted.clue(who, sender.keys, sender.check)
        if sender.used_to_pass or (named and not sender.address.wanted):
            yield doubt(
                f"It claims to be from {who.address}, whom you know, but fails authentication.", 2
            )
        elif not sender.is_known:
            yield doubt(f"It fails authentication for {who.domain}.")

    def _imitations(self, sender: Sender, template: Callable[[], str | None]) -> Iterator[Clue]:
        """Yield the first way in which an unknown sender poses as a known one."""
        who = sender.who
        for lookalikes in (some.lookalikes for some in self._known):
            if not who.is_free_mail and (real := lookalikes.of_domain(who)):
                yield doubt(f"Its domain, {who.domain}, looks like {real}, which you know.", 2)
                return
        # A domain stands for a name only if its own mail goes by that name.
        borrowed = any(
            domain in who.name.lower()
            or self._kept_from(history.NAME, history.plain_name(domain.partition(".")[0]))
            for some in self._known
            for domain in some.lookalikes.in_name(who)
        )
        if borrowed or (sender.name.wanted > 1 and not who.is_relay):
            yield doubt(f"You know the name {who.name[:60]}, but not from {who.address}.", 1.5)
        elif real := template():
            yield doubt(f"It copies mail that you keep from {real}, but is from {who.address}.")

    def _is_forwarded(self, who: Identity, known_list: bool) -> bool:
        """Tell whether a list or a domain that the user knows has passed the message on."""
        checks = who.checks.checks if who.checks else ()
        vouching = {registrable(c.domain) for c in checks if c.result == "pass" and c.domain}
        if known_list and registrable(who.mailing_list.rpartition("@")[2]) in vouching:
            return True
        kept = (self._kept_from(history.DOMAIN, domain) for domain in vouching - {who.domain})
        return max(kept, default=0) >= FORWARDER_EXAMPLES

    def _tallies(self, hashes: Ints) -> Ints:
        first, *later = self._histories
        return sum((some.tallies(hashes) for some in later), first.tallies(hashes))

    def _kept_from(self, kind: int, text: str) -> int:
        return int(self._tallies(np.array(history.hashed(kind, text)))[:2].sum())


def _agrees(sender: Sender, echo: Echo) -> bool:
    """Tell whether the sender's own record is all on the lesson's side."""
    who, author = sender.who, sender.author
    if not echo.is_spam:
        return author.wanted > 0 and not (sender.check == history.FAILED and sender.used_to_pass)
    shared = who.is_relay or (who.may_be_form and echo.resemblance < SAME_WORDS)
    return author.junk > 0 and not author.wanted and not shared


def _alone(echo: Echo, odds: Odds) -> Clue:
    sentence = (
        f"It shares {echo.resemblance:.0%} of its wording with a message that you taught as "
        f"{'spam' if echo.is_spam else 'wanted'}, but one lesson does not decide alone."
    )
    if echo.is_spam:
        # The base model has not seen the lesson, so its opinion stands.
        most = max(clues.NOT_SPAM, odds.whole - ECHO_ODDS * echo.lead, odds.base)
        return Clue(sentence, most=most)
    return Clue(sentence, least=min(clues.NOT_HAM, odds.whole + ECHO_ODDS * echo.lead))
