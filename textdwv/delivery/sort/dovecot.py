"""The files in which a server keeps a Maildir's keywords and subscriptions.

Dovecot writes keywords as the flags a to z. Each folder has its own list of what they stand for.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from string import ascii_lowercase

from textdwv.errors import InputError

KEYWORDS = "dovecot-keywords"
KEYWORDS_LOCK = "dovecot-uidlist.lock"
SUBSCRIPTIONS = "subscriptions"
COURIER_SUBSCRIPTIONS = "courierimapsubscribed"
LOCK_SECONDS = 10
STALE_SECONDS = 120  # Dovecot too takes so old a lock for that of a killed process.


def keywords(folder: str) -> dict[str, str]:
    """Return what each letter stands for."""
    lines = re.findall(rb"(?m)^(1?\d|2[0-5]) (.+)", _contents(folder, KEYWORDS))
    return {ascii_lowercase[int(number)]: os.fsdecode(keyword) for number, keyword in lines}


def letter(keyword: str, folder: str) -> str:
    """Return a keyword's letter in a folder, and list it there if it is new."""
    if found := _known_letter(keyword, folder):
        return found
    with _locked(folder, KEYWORDS_LOCK) as descriptor:
        if found := _known_letter(keyword, folder):  # Dovecot has added it meanwhile.
            return found
        meanings = keywords(folder)
        free = next((free for free in ascii_lowercase if free not in meanings), "")
        if not free:
            raise InputError(f"{folder} has no room for another keyword. Sort it over IMAP.")
        listed = sorted((meanings | {free: keyword}).items())
        lines = "".join(f"{ascii_lowercase.index(flag)} {meaning}\n" for flag, meaning in listed)
        _replace(folder, KEYWORDS, KEYWORDS_LOCK, descriptor, os.fsencode(lines))
        return free


def subscribe(root: str, parts: list[str], separator: str) -> None:
    """List a folder, whose name on disk has this separator, among those that clients show."""
    name = COURIER_SUBSCRIPTIONS if _contents(root, COURIER_SUBSCRIPTIONS) else SUBSCRIPTIONS
    with _locked(root, f"{name}.lock") as descriptor:
        lines = _contents(root, name).splitlines()
        if name == COURIER_SUBSCRIPTIONS:
            parts = ["INBOX", *parts]
        elif lines[:1] == [b"V\t2"]:  # Dovecot reads the older form too, which has no such line.
            separator = "\t"
        if (line := separator.join(parts).encode()) not in lines:
            _replace(root, name, f"{name}.lock", descriptor, b"\n".join([*lines, line, b""]))


def _known_letter(keyword: str, folder: str) -> str | None:
    return {name.lower(): flag for flag, name in keywords(folder).items()}.get(keyword.lower())


def _contents(folder: str, name: str) -> bytes:
    try:
        return Path(folder, name).read_bytes()
    except FileNotFoundError:
        return b""


def _replace(folder: str, name: str, lock: str, descriptor: int, contents: bytes) -> None:
    """Write the open lock file and give it the name, which releases the lock too."""
    path, owner = os.path.join(folder, name), os.stat(folder)
    if os.geteuid() == 0:
        os.fchown(descriptor, owner.st_uid, owner.st_gid)
    os.fchmod(descriptor, owner.st_mode & 0o666)
    os.write(descriptor, contents)
    if os.path.exists(path):  # Dovecot rereads a list only if its time differs by a whole second.
        changed = max(time.time(), os.path.getmtime(path) + 1)
        os.utime(descriptor, (changed, changed))
    os.fsync(descriptor)
    os.rename(os.path.join(folder, lock), path)


@contextmanager
def _locked(folder: str, lock: str) -> Iterator[int]:
    """Yield one of Dovecot's lock files, open. It is held by whoever has created it."""
    path, end = os.path.join(folder, lock), time.monotonic() + LOCK_SECONDS
    while True:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            break
        except FileExistsError:
            if time.monotonic() > end:
                raise InputError(f"{path} stays locked. Try again in a few minutes.") from None
            with suppress(FileNotFoundError):
                if os.path.getmtime(path) < time.time() - STALE_SECONDS:
                    os.remove(path)
            time.sleep(0.05)
    try:
        yield descriptor
    finally:
        if os.path.exists(path) and os.path.samestat(os.fstat(descriptor), os.stat(path)):
            os.remove(path)
        os.close(descriptor)
