"""The user's own rules about senders."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM
from textdwv.model.storage.senders import Acquaintance, set_rule
from textdwv.model.storage.store import Store

_NAME = re.compile(r"(?:[^\s@<>]+@)?[\w-]+(?:\.[\w-]+)+")


class Rule(NamedTuple):
    sender: str  # An address, or a domain with its subdomains.
    rule: Literal["allow", "block"]


class Rules:
    """A rule for an address outranks one for its domain. A change returns True."""

    def __init__(self, store: Store, on_change: Callable[[], None] = lambda: None) -> None:
        self._store, self._on_change = store, on_change

    def allow(self, sender: str) -> bool:
        """Make this sender's mail ham, unless it fails authentication."""
        return self._set(sender, True)

    def block(self, sender: str) -> bool:
        return self._set(sender, False)

    def remove(self, sender: str) -> bool:
        return self._set(sender, None)

    def list(self) -> list[Rule]:
        with self._store.database.reading() as db:
            rules = Acquaintance.read(db).rules
        return [Rule(name, "allow" if allowed else "block") for name, allowed in rules.items()]

    def _set(self, sender: str, allowed: bool | None) -> bool:
        labels = self._store.labels()
        if allowed is None and not labels:
            self.list()  # A missing model is an error, and is not made.
        elif allowed is not None and labels and not {HAM, SPAM} & set(labels):
            raise InputError("A rule makes mail ham or spam, and this model has neither label.")
        change = partial(set_rule, name=sender_name(sender), allowed=allowed)
        changed = self._store.change_senders(change)
        self._on_change()
        return changed


def sender_name(typed: str) -> str:
    """Return an address or a domain in the form that mail has it.

    >>> [sender_name(s) for s in ("Ann <Ann@Example.org>", "*@example.org", "bücher.example")]
    ['ann@example.org', 'example.org', 'xn--bcher-kva.example']
    """
    name = typed.rpartition("<")[2].strip("> ").lower().removeprefix("mailto:").lstrip("*@.")
    local, at, host = name.rpartition("@")
    try:
        if _NAME.fullmatch(name):
            return local + at + host.encode("idna").decode()
    except UnicodeError:
        pass
    raise InputError(
        f"'{typed}' is no address or domain. Give one like ann@example.org or example.org."
    )
