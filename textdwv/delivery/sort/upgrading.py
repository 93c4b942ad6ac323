"""Complete a journal of version 0.1, which does not say what ``train`` must skip."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import cast

from textdwv.delivery.sort.clerk import Clerk, by_folder, open_mailbox
from textdwv.delivery.sort.journal import Journal, Trace
from textdwv.sources.mail.address import Address, is_address
from textdwv.sources.mail.filed import header_hash
from textdwv.sources.options import ReadOptions


def complete(clerk: Clerk) -> None:
    """After a look, record the header and the verdict of what that version filed."""
    for folder, group in by_folder(_incomplete(clerk.journal)).items():
        for key, raw in clerk.mailbox.headers(folder, list(group)):
            group[key].header = header_hash(cast(bytes, raw.data))
            if folder != clerk.filing.inbox:
                group[key].verdict = clerk.filing.labels[folder]


def complete_journals(sources: Iterable[str], options: ReadOptions) -> None:
    """Do that for each mailbox that is or holds one of these sources. No mail is moved."""
    for name in {name for source in sources for name in _mailboxes(source)}:
        journal = Journal(name, writable=False)
        journal.refresh()
        if _incomplete(journal):
            with closing(open_mailbox(name, options)) as mailbox:
                clerk = Clerk(mailbox, writable=True)
                with clerk.turn():
                    labels = [folder.name for folder in mailbox.folders()]
                    clerk.resume(labels, replace(options, exclude=(), junk_folder=None))
                    clerk.look()
                    complete(clerk)
                    clerk.journal.save()


def _incomplete(journal: Journal) -> list[Trace]:
    return [t for t in journal.present() if t.run and not t.header and not t.settled]


def _mailboxes(source: str) -> list[str]:
    """Return the names that a mailbox could have, given PATH or LABEL=PATH."""
    if not is_address(source) and not os.path.exists(source):
        source = source.split("=", 1)[-1]
    if is_address(source):
        return [str(Address.parse(source)._replace(folder=""))]
    path = Path(os.path.realpath(os.path.expanduser(source)))
    return list(map(str, (path, *path.parents)))
