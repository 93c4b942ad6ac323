"""The senders whom the user has ruled on, written to or rescued."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress

from textdwv.model.scoring import clues, history
from textdwv.model.scoring.clues import Clue
from textdwv.model.scoring.history import ADDRESS, AUTHOR, PASSED, History, hashed
from textdwv.model.storage.senders import Acquaintance
from textdwv.senders.addresses import first_address
from textdwv.senders.identity import Identity


class Trusted:
    def __init__(self, histories: Sequence[History], acquaintances: Sequence[Acquaintance]) -> None:
        self._taught = [some for some in histories if some.memory.taught.any()]
        self._written = [some for some in acquaintances if some.written]
        self._ruled = [some.rules for some in reversed(acquaintances) if some.rules]

    def rule(self, who: Identity) -> tuple[str, bool]:
        """Return the most specific rule that names this sender, and whether it allows them."""
        for rules in self._ruled:
            local, _, host = who.address.rpartition("@")
            with suppress(UnicodeError):
                host = host if host.isascii() else host.encode("idna").decode()
            labels = host.split(".")
            for name in (f"{local}@{host}", *(".".join(labels[at:]) for at in range(len(labels)))):
                if name in rules:
                    return name, rules[name]
        return "", False

    def clue(self, who: Identity, keys: list[int], check: int) -> Clue | None:
        """Return the sign that the user wants this mail, unless they have since reported it."""
        if not (self._written or self._taught) or (check != PASSED and self.is_own(who)):
            return None
        of_address, of_author = (
            max(self._taught_at(keys[kind], act) for act in range(check, PASSED + 1))
            for kind in (ADDRESS, AUTHOR)
        )
        answered = who.message_ids(b"in-reply-to", b"references")
        if any(self._used(history.MESSAGE_ID, id) > (of_address or of_author) for id in answered):
            return Clue("It replies to a message of yours.", most=clues.HAM)
        if keys[ADDRESS] and self._used(ADDRESS, who.address) > of_address:
            return Clue(f"You have written to {who.address}.", most=clues.HAM)
        if self._taught_at(keys[AUTHOR], history.RESCUED) > of_author:
            most = clues.NOT_LABELLED_SPAM if who.is_relay else clues.HAM
            return Clue(f"You have taught mail from {who.address} as wanted.", most=most)
        if who.is_robot or who.is_list_address:  # Anyone can fill in a form under another's name.
            author = first_address(who.fields.get(b"reply-to", b"")).address
            if author != who.address and self._used(ADDRESS, author) > of_author:
                return Clue(f"It is passed on for {author}, whom you know.", most=clues.NOT_SPAM)
        return None

    def is_own(self, who: Identity) -> bool:
        """Spam often bears its recipient's own address. Without sent mail, ``To`` must tell."""
        if self._written:
            return bool(self._used(history.OWN_ADDRESS, who.address))
        to = who.fields.get(b"to", b"")
        return who.address.encode() in to.lower() and first_address(to).address == who.address

    def _taught_at(self, key: int, act: int) -> int:
        return key and max((some.taught_at.get((key, act), 0) for some in self._taught), default=0)

    def _used(self, kind: int, text: str) -> int:
        """Return when the user's own mail last had this address or Message-ID, or else 0."""
        key = hashed(kind, text)
        for some in self._written:
            at = bisect_left(some.written, key)
            if key and at < len(some.written) and some.written[at] == key:
                return some.times[at]
        return 0
