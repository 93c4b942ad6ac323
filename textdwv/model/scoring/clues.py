"""What follows from who is writing. Each clue moves or bounds the log odds of spam.

A user's junk holds too few cases to learn these from, so they have their usual weights. Wanted mail
fails authentication too, through lists and forwarders. So doubt gives "unsure", and "spam" needs
the wording or the user's own reports as well.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import NamedTuple

from textdwv.model.scoring.history import Record
from textdwv.senders.addresses import registrable
from textdwv.text.attachments import disguise
from textdwv.text.document import Document
from textdwv.senders.identity import Identity, is_free_mail
from textdwv.text.passage import MAX_CHARACTERS

# Log odds of spam. At the default threshold, ham is below -1.4 and spam above 3.8.
CERTAIN, SPAM, NOT_SPAM, LABELLED_SPAM = 9.2, 5.0, 2.5, 0.1
NOT_LABELLED_SPAM, NOT_HAM, HAM = -0.1, -0.5, -3.0
OBJECTION = 1.0  # Of a message's text or headers alone, which withholds "ham".
PLAIN = 2.0  # How much more a plain letter needs to be spam.
ENOUGH_REPORTS = 3  # Of one sender, to junk whatever they write.
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


class Odds(NamedTuple):
    """A message's log odds of spam before any clue."""

    whole: float
    text: float  # By the views of its text alone.
    fields: float  # By the others alone.
    base: float  # By the base model alone.


class Clue(NamedTuple):
    sentence: str
    nudge: float = 0
    least: float = -inf
    most: float = inf

    @property
    def is_bound(self) -> bool:
        return (self.least, self.most) != (-inf, inf)

    @property
    def vouches(self) -> bool:
        return self.nudge < 0 or self.most < 0

    @property
    def decides(self) -> bool:
        """Tell whether it gives the verdict by itself, however little the model knows."""
        return self.least >= SPAM or self.most <= HAM


def weighed(odds: float, clues: Iterable[Clue]) -> float:
    """Add the nudges, and keep to the bounds. Doubt outranks trust.

    >>> weighed(4, [Clue("", nudge=1), Clue("", most=HAM), Clue("", least=NOT_HAM)])
    -0.5
    """
    least, most = -inf, inf
    for clue in clues:
        odds, least, most = odds + clue.nudge, max(least, clue.least), min(most, clue.most)
    return max(min(odds, most), least)


def telling(odds: float, clues: Sequence[Clue]) -> list[Clue]:
    """Return the clues that bear on the outcome: one that decides it, or all that have not lost."""
    final = weighed(odds, clues)
    deciding = [clue for clue in clues if clue.decides and clue.least <= final <= clue.most]
    return deciding or [c for c in clues if c.nudge or not c.is_bound or final in (c.least, c.most)]


def doubt(sentence: str, nudge: float = 1) -> Clue:
    return Clue(sentence, nudge, least=NOT_HAM)


def from_history(
    who: Identity, author: Record, domain: Record, passed: bool, framed: bool
) -> Iterator[Clue]:
    """``framed`` says that it has the frame of a reported message, around other words."""
    if author.junk > 2 * author.wanted:
        sentence = f"{_messages(author.junk)} from {who.address} {_were(author.junk)} spam."
        if who.is_relay or (framed and who.may_be_form):
            yield Clue(sentence, 0.5)
        elif author.reported >= ENOUGH_REPORTS:
            yield Clue(f"You have reported {who.address} {author.reported} times.", least=SPAM)
        else:
            yield Clue(sentence, min(author.junk, 3), LABELLED_SPAM if author.reported else -inf)
    elif author.wanted:
        weight = (
            min(author.wanted.bit_length() + passed, 4) - 1
        )  # One address alone is easily forged.
        nudge = -weight if author.wanted > 4 * author.junk else 0
        yield Clue(f"You have kept {_messages(author.wanted)} from {who.address}.", nudge)
    elif domain.junk >= 2 and not domain.wanted and not who.is_robot:
        yield Clue(
            f"{_messages(domain.junk)} from {who.domain} were spam.", min(domain.junk / 2, 2)
        )
    elif passed and domain.wanted > 4 * domain.junk:
        yield Clue(f"You have kept {_messages(domain.wanted)} from {who.domain}.", -1.5)


def from_lures(document: Document, who: Identity, known: bool) -> Iterator[Clue]:
    """Newsletters track their links and firms send web pages, so a known sender may do those."""
    for attachment in document.attachments:
        if (kind := disguise(attachment)) and (kind != "a web page" or not known):
            yield doubt(f"Its attachment {attachment.partition(' ')[2][:60]} is {kind}.", 2)
            break
    if known:
        return
    for host, named in document.links:
        if named and registrable(named) not in (registrable(host), who.domain):
            yield doubt(f"A link that reads {named} leads to {host}.")
            break
    if who.reply_to and is_free_mail(registrable(who.reply_to.rpartition("@")[2])):
        yield doubt(
            f"Replies would go to {who.reply_to}, not to its sender.", float(not who.is_robot)
        )


def from_plainness(document: Document, who: Identity, odds: float) -> Iterator[Clue]:
    """An honest first letter can read like a scam. With nothing to click, it needs more."""
    offers = document.links or document.attachments or who.reply_to or who.failed
    if odds > NOT_SPAM and not offers and b"list-unsubscribe" not in who.fields:
        yield Clue(
            "It is a plain letter, with nothing to click or open.", most=max(NOT_SPAM, odds - PLAIN)
        )


def from_disagreement(document: Document, odds: Odds, new_list: bool) -> Iterator[Clue]:
    """A stranger can borrow innocent text or a list's fields, so ham needs the word of both."""
    if odds.text > OBJECTION:
        yield doubt("Its headers look wanted, but its text reads like spam.", 0)
    elif new_list and odds.text > HAM:
        yield doubt("It names a mailing list that has not reached you this way before.", 0)
    elif odds.fields > (-OBJECTION if len(document.text) > MAX_CHARACTERS else OBJECTION):
        yield doubt("Its text opens like wanted mail, but its headers do not bear that out.", 0)


def _messages(count: int) -> str:
    return f"{count:,} earlier message" + "s" * (count != 1)


def _were(count: int) -> str:
    return "was" if count == 1 else "were"
