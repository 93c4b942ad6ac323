"""Keep a message's IMAP keywords when its file moves between Dovecot's Maildir folders.

Dovecot writes keywords as the flags a to z. Each folder has its own list of what they stand for.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from string import ascii_lowercase

from textdwv.errors import InputError

LIST = "dovecot-keywords"
LOCK = "dovecot-uidlist.lock"  # Dovecot holds it while it changes the list.
LOCK_SECONDS = 10


def translated(info: str, source: str, target: str) -> str:
    """Return the end of a file's name, such as ":2,Sa", as it must be in the target folder."""
    prefix, flags = info[:3], info[3:]
    if flags == flags.upper():
        return info
    meanings = _read(source)
    letters = [_letter(meanings[flag], target) if flag in meanings else flag for flag in flags]
    return prefix + "".join(sorted(letters))


def _read(folder: str) -> dict[str, bytes]:
    try:
        with open(os.path.join(folder, LIST), "rb") as file:
            lines = re.findall(rb"(?m)^(1?\d|2[0-5]) (.+)", file.read())
    except FileNotFoundError:
        return {}
    return {ascii_lowercase[int(number)]: keyword for number, keyword in lines}


def _letter(keyword: bytes, folder: str) -> str:
    """Return a keyword's letter in a folder, and list it there if it is new."""
    with _locked(folder) as descriptor:
        meanings = _read(folder)
        for letter, meaning in meanings.items():
            if meaning.lower() == keyword.lower():
                return letter
        letter = next((free for free in ascii_lowercase if free not in meanings), "")
        if not letter:
            raise InputError(f"{folder} has no room for another keyword. Sort it over IMAP.")
        lines = [
            b"%d %b\n" % (ascii_lowercase.index(flag), meaning)
            for flag, meaning in sorted((meanings | {letter: keyword}).items())
        ]
        owner = os.stat(folder)
        if os.geteuid() == 0:
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
        os.fchmod(descriptor, owner.st_mode & 0o666)
        os.write(descriptor, b"".join(lines))
        if meanings:  # Dovecot rereads the list only if its time differs by a whole second.
            changed = max(time.time(), os.path.getmtime(os.path.join(folder, LIST)) + 1)
            os.utime(descriptor, (changed, changed))
        os.fsync(descriptor)
        os.rename(os.path.join(folder, LOCK), os.path.join(folder, LIST))
        return letter


@contextmanager
def _locked(folder: str) -> Iterator[int]:
    """Yield the open lock file. Renaming it releases the lock too."""
    path, end = os.path.join(folder, LOCK), time.monotonic() + LOCK_SECONDS
    while True:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            break
        except FileExistsError:
            if time.monotonic() > end:
                raise InputError(f"{path} stays locked. Remove it if Dovecot is idle.") from None
            time.sleep(0.05)
    try:
        yield descriptor
    finally:
        if os.path.exists(path) and os.path.samestat(os.fstat(descriptor), os.stat(path)):
            os.remove(path)
        os.close(descriptor)
