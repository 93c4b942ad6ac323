"""Folders in a directory or archive: Maildir, MH, Thunderbird, Apple Mail or plain files."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from textdwv.errors import InputError
from textdwv.fields import Named
from textdwv.sources.folder import File, Folder, Kind, kind_of, split_name
from textdwv.sources.mail.folders import Role, decode_name, role_of
from textdwv.sources.mail.state import maildir_state
from textdwv.sources.raw import State
from textdwv.sources.stream import MAX_GROWTH, Stream, is_pipe

_UUID = re.compile(r"(?i)[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}")
_APPLE_STORE = re.compile(f"{_UUID.pattern}|Messages|Data")
_CLIENT_FILE = re.compile(
    r"(?i)\.(?:msf|mozmsgs|dat|plist|sqlite|emlxpart|lock|cmeta|ibex\..*)$"
    r"|^(?:dovecot[.-](?:index|list|mailbox|uid|keywords|acl)|courier(?:imap|pop3))"
    r"|^(?:table_of_contents|filterlog\.html|feeds\.json|feeditems\.json|maildirfolder"
    r"|Thumbs\.db|desktop\.ini|__MACOSX|MailData|shared-folders)$"
    r"|^_(?:SUCCESS|(?:common_)?metadata|(?:started|committed)_\d+)$"  # Spark's.
)
_DATASET_FILES = {"dataset_info.json", "dataset_dict.json"}

ALWAYS_ALLOWED_BYTES = 1 << 30
MEMBER_BYTES = 4096  # What an empty file costs on disk.

_ARCHIVE_SUFFIX = re.compile(r"(?i)\.(?:zip|t[gx]z|tbz2?|tar(?:\.\w+)?)$")
_STEM = re.compile(r"(?<=/)[^/.:]*+(?=[^/]*+$)")

# A name, and what opens a file, or a hard link's target, or "" for a directory.
Member = tuple[str, Callable[[], Any] | str]


def walk(path: str, name: str = "", above: frozenset[str] = frozenset()) -> Iterator[Folder]:
    """Yield the folders at and below a directory, in the order of their names."""
    real = os.path.realpath(path)
    if real in above:  # A link to a directory above would never end.
        return
    above |= {real}
    try:
        entries = sorted(os.scandir(path), key=lambda entry: _natural(entry.name))
    except PermissionError:
        if len(above) == 1:
            raise
        yield Folder(path, name, [File(path, Kind.MESSAGE)])  # Its row will say what is wrong.
        return
    names = {entry.name for entry in entries}
    entries = [entry for entry in entries if not _CLIENT_FILE.search(entry.name)]
    for index in (os.path.join(path, "index"), os.path.join(path, "full", "index")):
        if os.path.isfile(index) and look_at(index) is Kind.INDEX:
            yield Folder(index, name, [File(index, Kind.INDEX)])
            return
    if names & _DATASET_FILES and (tables := _dataset_files(path)):  # Hugging Face's.
        yield from (Folder(table, "", [File(table, Kind.TABLE)]) for table in tables)
        return
    if path.rstrip("/").endswith(".mbox") and any(map(_APPLE_STORE.fullmatch, names)):
        yield Folder(path, name, _apple_files(path) or [File(path, Kind.EMPTY)])
        entries = [entry for entry in entries if entry.name.endswith(".mbox")]
    elif is_maildir(path):
        yield Folder(path, name, [], is_maildir=True)
        entries = [e for e in entries if e.is_dir() and e.name not in ("cur", "new", "tmp")]
    elif "prefs.js" in names:  # A Thunderbird profile.
        entries = [entry for entry in entries if entry.name in ("Mail", "ImapMail")]
    elif _is_account(path, names):
        name = ""
    files, mailboxes = _files(path, entries)
    if files:
        yield Folder(path, name, files)
    for file in mailboxes:
        yield Folder(file.path, _join(name, split_name(file.path)[0]), [file])
    for entry in entries:
        if not entry.is_dir():
            continue
        if not entry.name.startswith("."):
            part = "" if _UUID.fullmatch(entry.name) else re.sub(r"\.(sbd|mbox)$", "", entry.name)
            yield from walk(entry.path, _join(name, part), above)
        elif is_maildir(entry.path):
            part = entry.name[1:].replace(".", "/")
            yield from walk(entry.path, _join("" if is_maildir(path) else name, part), above)


def states_of(folder: Folder) -> Callable[[bytes], State] | None:
    """Return a function from a header to its message's state, if Thunderbird has an index."""
    if not os.path.isfile(index := os.path.abspath(folder.path) + ".msf"):
        return None
    from textdwv.sources.mail.thunderbird import states_in

    return states_in(index)


def is_maildir(path: str) -> bool:
    cur, new, tmp = (os.path.isdir(os.path.join(path, name)) for name in ("cur", "new", "tmp"))
    return cur or (new and tmp)  # Copies drop empty directories, and "new" alone may be a label.


def maildir_files(path: str) -> list[File]:
    """List a Maildir's messages in delivery order, each once even if it moves meanwhile."""
    files = {}
    for part in ("new", "cur"):  # Messages move from new to cur, so this order misses none.
        directory = os.path.join(path, part)
        for entry in os.scandir(directory) if os.path.isdir(directory) else ():
            if not entry.name.startswith(".") and entry.is_file():
                file = File(entry.path, Kind.MESSAGE, maildir_state(entry.name, part == "new"))
                files[entry.name.partition(":")[0]] = file
    return [files[name] for name in sorted(files, key=_natural)]


def look_at(path: str) -> Kind:
    try:
        with Stream(path) as stream:
            return kind_of(path, stream.head)
    except OSError:
        return Kind.MESSAGE  # It keeps its row, which will say what is wrong.


def _files(path: str, entries: list[os.DirEntry[str]]) -> tuple[list[File], list[File]]:
    """Return the directory's own documents, and the files that are folders in themselves."""
    files, mailboxes = [], []
    unseen = _unseen(path)
    for entry in entries:
        if entry.name.startswith(".") or not entry.is_file():
            continue
        if re.fullmatch(r"[,#]\d+", entry.name):  # How MH deletes.
            files.append(File(entry.path, Kind.MESSAGE, State(deleted=True)))
            continue
        if entry.name.startswith("~$"):  # What Office puts beside an open file.
            continue
        if ":2," in entry.name:
            files.append(File(entry.path, Kind.MESSAGE, maildir_state(entry.name)))
            continue
        stem, suffix = split_name(entry.name)
        kind = Kind.MESSAGE if suffix == "eml" else look_at(entry.path)
        if entry.name.isdecimal() and kind in (Kind.MBOX, Kind.MESSAGE):
            unread = any(int(entry.name) in numbers for numbers in unseen)
            files.append(File(entry.path, kind, State(unread=unread)))
        elif kind in (Kind.MBOX, Kind.TABLE, Kind.EMPTY) and _names_a_folder(path, stem, suffix):
            mailboxes.append(File(entry.path, kind))
        else:
            files.append(File(entry.path, kind))
    return files, mailboxes


def _names_a_folder(directory: str, stem: str, suffix: str) -> bool:
    """Corpora name single messages "00001.7c53", and Apple exports to "Name.mbox/mbox"."""
    if stem == "mbox" and directory.rstrip("/").endswith(".mbox"):
        return False
    return suffix not in ("", "txt") or not re.search(r"\d{5}|^inmail\.\d", stem)


def _dataset_files(path: str) -> list[str]:
    """A saved dataset also holds its metadata, and the results of past computations."""
    return sorted(
        os.path.join(directory, name)
        for directory, _, names in os.walk(path)
        for name in names
        if name.endswith((".arrow", ".parquet")) and not name.startswith(("cache-", "."))
    )


def _apple_files(path: str) -> list[File]:
    """Apple Mail spreads a folder's messages over numbered directories."""
    paths = []
    for directory, below, names in os.walk(path):
        below[:] = [name for name in below if not name.endswith((".mbox", "Attachments"))]
        paths += [os.path.join(directory, name) for name in names if name.endswith(".emlx")]
    paths.sort(key=lambda path: _natural(os.path.basename(path)))
    return [File(path, look_at(path)) for path in paths]


def _is_account(path: str, names: set[str]) -> bool:
    """Whether folder names start afresh here, as in each of a client's accounts."""
    if path.rstrip("/").endswith((".sbd", ".mbox")):
        return False
    return any(
        name.endswith(".msf") or (len(names) < 1000 and role_of(split_name(name)[0]) is Role.INBOX)
        for name in names
    )


def _unseen(path: str) -> list[range]:
    """Return the numbers of an MH folder's unread messages."""
    sequences = os.path.join(path, ".mh_sequences")
    if not os.path.isfile(sequences):
        return []
    with open(sequences, "rb") as file:
        line = Named("unseen").topmost(file.read())
    pairs = re.findall(rb"(\d+)(?:-(\d+))?", line or b"")
    return [range(int(first), int(last or first) + 1) for first, last in pairs]


def _natural(name: str) -> str:
    """A sort key that puts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _join(name: str, part: str) -> str:
    return "/".join(filter(None, (name, decode_name(part))))


class Archives:
    """Unpacks zip and tar files into private directories, which last as long as this object."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # Of the archives, by where they were unpacked.
        self.failures: list[tuple[str, str]] = []  # What could not be unpacked, and why.

    def opened(self, path: str) -> str:
        """Return where an archive's contents lie, or any other path as it is."""
        if not os.path.isfile(path) or is_pipe(path) or look_at(path) is not Kind.ARCHIVE:
            return path
        from shutil import rmtree
        from tempfile import mkdtemp
        from weakref import finalize

        directory = mkdtemp(prefix="textdwv-")
        finalize(self, rmtree, directory, ignore_errors=True)
        stem = _ARCHIVE_SUFFIX.sub("", os.path.basename(path)).strip(".") or "archive"
        top = os.path.join(directory, stem)
        os.mkdir(top)
        self._names[top] = path
        try:
            self._unpack(path, top)
        except Exception as error:  # Each library has its own kinds.
            self._fail(path, error)
            if isinstance(error, OverflowError):
                rmtree(top)
                os.mkdir(top)
        return _innermost(top)

    def shown(self, text: str) -> str:
        """Return a path, or a message with one, as if each archive were a directory."""
        for top, name in self._names.items():
            text = text.replace(top, name)
        return text

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Let an error name an archive, and not the directory that it was unpacked into."""
        try:
            yield
        except InputError as error:
            error.args = (self.shown(str(error)),)
            raise

    def _unpack(self, path: str, top: str) -> None:
        from shutil import copyfileobj, disk_usage

        allowed = max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * os.path.getsize(path))
        seen: Counter[str] = Counter()
        for name, content in _members(path, min(allowed, disk_usage(top).free // 2)):
            target = _below(top, name)
            seen[target.lower()] += 1
            if os.path.lexists(target) and content:  # Two members may share a name.
                target = _STEM.sub(rf"\g<0>~{seen[target.lower()]}~", target, count=1)
            try:
                os.makedirs(os.path.dirname(target) if content else target, exist_ok=True)
                if callable(content):
                    with content() as member, open(target, "xb") as file:
                        copyfileobj(member, file)
                elif content:
                    os.link(_below(top, content), target)
            except Exception as error:  # Damage or a password may concern this member alone.
                self._fail(f"{path}/{name}", error)
                with suppress(OSError):
                    os.remove(target)

    def _fail(self, path: str, error: Exception) -> None:
        why = "it needs a password" if "password required" in str(error) else str(error).rstrip(".")
        self.failures.append((path, f"Cannot unpack it: {why}. Give the unpacked directory."))


def _members(path: str, limit: int) -> Iterator[Member]:
    """Yield the files and directories. Symbolic links and devices are left out."""
    import tarfile
    import zipfile

    too_large, size = OverflowError(f"it holds over its limit of {limit >> 20:,} MB"), 0
    with Stream(path) as stream:
        if stream.head.startswith(b"PK"):
            archive = stream.enter_context(zipfile.ZipFile(stream.on_disk()))
            if sum(entry.file_size + MEMBER_BYTES for entry in archive.infolist()) > limit:
                raise too_large
            for entry in archive.infolist():
                name = entry.filename.replace("\\", "/")  # As Windows PowerShell writes it.
                yield name, "" if name.endswith("/") else partial(archive.open, entry)
            return
        tar = stream.enter_context(tarfile.open(fileobj=stream.reader(), mode="r|"))  # noqa: SIM115
        for member in tar:
            if (size := size + member.size + MEMBER_BYTES) > limit:
                raise too_large
            if member.isfile():
                yield member.name, partial(tar.extractfile, member)
            elif member.isdir() or member.islnk():
                yield member.name, member.linkname
        if stream.error:
            raise ValueError(stream.error)


def _below(top: str, name: str) -> str:
    return os.path.join(top, *(part for part in name.split("/") if part not in ("", ".", "..")))


def _innermost(path: str) -> str:
    """Most archives wrap their contents in one directory, and many hold one file."""
    while os.path.isdir(path) and not is_maildir(path):
        names = [n for n in os.listdir(path) if n != "__MACOSX" and not n.startswith(("._", ".DS"))]
        if len(names) != 1:
            break
        path = os.path.join(path, names[0])
    return path
