"""From a command's paths to the folders that will be read, and how each is labelled."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, key, of_mail
from textdwv.sources.folder import INBOX, MAIL_KINDS, File, Folder, Kind, partition_of, split_name
from textdwv.sources.labelling import ASK_FOR_JUNK, UNLABELLED, Labeller, LabelOf
from textdwv.sources.mail.address import Address, is_address
from textdwv.sources.mail.folders import Role, decode_name, role_of
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import State
from textdwv.sources.stream import STDIN, Stream, is_pipe
from textdwv.sources.tally import Tally
from textdwv.sources.tree import is_maildir, look_at, walk

Path = str | os.PathLike[str]
Source = Path | tuple[str, Path]

_MAIL = (*MAIL_KINDS, Kind.INDEX)
_DOCUMENTS = (*_MAIL, Kind.TEXT, Kind.DOCUMENT, Kind.TABLE)


class Step(NamedTuple):
    folder: Folder
    label_of: LabelOf | None = None
    wanted: Collection[Kind] = _DOCUMENTS  # Others in a directory are skipped and counted.
    own_labels: bool = False  # A table's rows bring their labels,
    default_label: str | None = None  # or get this one if it has no column for them.
    label: str | None = None  # The one that the user gave to every document.
    account: Sequence[Folder] = ()  # All the folders of someone's mail, of which this is one.
    states: Callable[[bytes], State] | None = None  # By header, from Thunderbird's index.


def plain_plan(paths: Iterable[Path], options: ReadOptions, tally: Tally) -> list[Step]:
    steps = []
    for path in paths:
        folders = _folders(tally.archives.opened(_existing(path)), options, tally)
        wanted: Collection[Kind] = _DOCUMENTS
        if any(folder.is_mailbox for folder in folders):
            wanted = _MAIL
        elif any(file.kind in MAIL_KINDS for folder in folders for file in folder.files):
            wanted = (*_MAIL, Kind.TEXT)  # A table among mail is a list of it or a client's own.
        steps += [Step(folder, None, wanted) for folder in folders]
    return steps


def labelled_plan(sources: Iterable[Source], labeller: Labeller, tally: Tally) -> list[Step]:
    pairs = [pair for source in sources for pair in _split(source)]
    pairs = _by_own_names([(label, tally.archives.opened(path)) for label, path in pairs])
    for path, why in tally.archives.failures:
        raise InputError(f"{path}: {why}")
    given = {os.path.realpath(path) for label, path in pairs if label}
    listed = [
        (label, path, folders if label else _named(folders, path, given, len(pairs) == 1))
        for label, path in pairs
        for folders in [_folders(path, labeller.options, tally)]
    ]
    # Mail folders given one by one, as by a shell's "*", are judged together.
    single = _with_mail([fs[0] for label, _, fs in listed if not label and len(fs) == 1])
    labeller.found_junk = SPAM in [labeller.final(label) for label, _ in pairs if label] or any(
        labeller.is_junk(folder.name, folder.flags) for folder in single
    )
    steps = []
    for label, path, folders in listed:
        wanted, mail = _wanted(folders), _with_mail(folders)
        account = single if mail and len(folders) == 1 else mail
        if label:
            for folder in folders:
                label_of = labeller.given(label, folder.name, folder.flags)
                steps.append(Step(folder, label_of, wanted, label=label, account=mail))
        elif mail and all(map(_is_takeout, mail)):
            steps += [Step(f, labeller.takeout, wanted, account=mail) for f in mail]
        elif is_address(path) or _is_account(account, labeller.options):
            _check_junk(path, account, labeller)
            for folder in mail:
                label_of = labeller.account(folder.name, folder.flags)
                steps.append(Step(folder, label_of, MAIL_KINDS, account=account))
        else:
            alone = len(pairs) == len(folders) == 1
            for folder in folders:
                steps.append(_corpus_step(folder, labeller, wanted, alone)._replace(account=mail))
    return steps


def _existing(path: Path) -> str:
    name = os.fspath(path)
    if name == STDIN or is_address(name) or os.path.exists(name):
        return name
    if os.path.exists(expanded := os.path.expanduser(name)):
        return expanded
    raise InputError(f"There is no file or folder at '{name}'. Check the path.")


def _split(source: Source) -> list[tuple[str | None, str]]:
    """Split LABEL=PATH. A path that exists as it stands has no label, even if it holds "="."""
    if isinstance(source, tuple):
        label, path = source[0], os.fspath(source[1])
    elif "=" in (name := os.fspath(source)) and not (is_address(name) or os.path.exists(name)):
        label, _, path = name.partition("=")
    else:
        return [(None, _existing(name))]
    if not label.strip():
        path = str(Address.parse(path)) if is_address(path) else path
        raise InputError(f"'={path}' lacks its label. Write it as in spam={path}")
    paths = [path]
    if path != STDIN and not os.path.exists(path):  # No shell expands "spam=~/junk/*.eml".
        from glob import glob

        paths = sorted(glob(os.path.expanduser(path))) or paths
    return [(label, _existing(path)) for path in paths]


def _by_own_names(pairs: list[tuple[str | None, str]]) -> list[tuple[str | None, str]]:
    """Label the directories in "ham/ spam/". One of them alone may be a whole corpus."""
    names = {
        path: name
        for label, path in pairs
        if not label and os.path.isdir(path)
        if (name := _spam_or_ham([os.path.basename(os.path.abspath(path))]))
    }
    if {key(of_mail(name)) for name in names.values()} != {HAM, SPAM}:
        return pairs
    return [(label or names.get(path), path) for label, path in pairs]


def _folders(path: str, options: ReadOptions, tally: Tally) -> list[Folder]:
    """Every kind of source enters here."""
    if is_address(path):
        from textdwv.sources.mail.imap import folders_at

        folders = folders_at(path, options)
    elif path != STDIN and os.path.isdir(path):
        folders = list(walk(path))
    else:
        folders = [Folder(path, "", [File(path, None)])]
    tally.has_mail = tally.has_mail or any(kind in _MAIL for f in folders for kind in _kinds(f))
    return folders


def _named(folders: list[Folder], path: str, given: set[str], alone: bool) -> list[Folder]:
    """Drop the folders that have a label already, and name the top one if it is a class."""
    folders = [f for f in folders if os.path.realpath(f.path) not in given or path == STDIN]
    if not folders or folders[0].name or folders[0].path != path:
        return folders
    top, *rest = folders
    name = decode_name(split_name(os.path.abspath(path))[0])
    if top.is_maildir and name.startswith(".") and is_maildir(os.path.join(path, "..")):
        name = name[1:].replace(".", "/")
    elif top.is_maildir and (rest or (alone and not _spam_or_ham([name]))):
        name = INBOX
    elif rest or (not os.path.isdir(path) and is_pipe(path)):
        name = ""
    return [top._replace(name=name), *rest]


def _kinds(folder: Folder) -> Iterator[Kind | None]:
    if folder.is_mailbox:
        yield Kind.MBOX
    for file in folder.files:
        yield file.kind or (None if is_pipe(file.path) else look_at(file.path))


def _with_mail(folders: list[Folder]) -> list[Folder]:
    """An empty file counts, since that is how an empty mbox looks."""
    return [f for f in folders if any(kind in (*MAIL_KINDS, Kind.EMPTY) for kind in _kinds(f))]


def _wanted(folders: list[Folder]) -> Collection[Kind]:
    """A README or a list of files among mail is no example."""
    kinds = [kind for folder in folders for kind in _kinds(folder)]
    mail = sum(kind in MAIL_KINDS for kind in kinds)
    is_mail = mail > kinds.count(Kind.TEXT) + kinds.count(Kind.DOCUMENT) or any(
        folder.is_mailbox or (len(folder.files) == 1 and Kind.MBOX in _kinds(folder))
        for folder in folders
    )
    return _MAIL if is_mail else _DOCUMENTS


def _is_takeout(folder: Folder) -> bool:
    if folder.is_mailbox or list(_kinds(folder)) != [Kind.MBOX] or folder.name.lower() == HAM:
        return False
    with Stream(folder.files[0].path) as stream:
        header = stream.head.replace(b"\r", b"").partition(b"\n\n")[0]
    return b"\nX-Gmail-Labels:" in header and folder.name != SPAM


def _is_account(folders: list[Folder], options: ReadOptions) -> bool:
    """Whether these are someone's mail folders, and not a corpus sorted by label."""
    roles = {role_of(folder.name, junk_folder=options.junk_folder) for folder in folders}
    if Role.INBOX in roles or any(folder.name.casefold() == HAM for folder in folders):
        return Role.INBOX in roles
    unused = roles & {Role.TRASH, Role.DRAFTS, Role.SENT, Role.ALL_MAIL}
    return Role.JUNK in roles and bool(unused or options.junk_folder)


def _check_junk(path: str, folders: list[Folder], labeller: Labeller) -> None:
    """Without this, spam in a folder of an unknown name would be learned as ham."""
    options = labeller.options
    if any(labeller.is_junk(folder.name, folder.flags) for folder in folders):
        return
    if options.junk_folder or not (labeller.found_junk or options.folder_labels):
        names = ", ".join([*dict.fromkeys(folder.name for folder in folders if folder.name)][:30])
        raise InputError(f"Found no junk folder in {path}, which has {names}. {ASK_FOR_JUNK}")


def _corpus_step(folder: Folder, labeller: Labeller, wanted: Collection[Kind], alone: bool) -> Step:
    parts = folder.name.split("/")
    label = _spam_or_ham(parts) or parts[0]
    is_file = [file.path for file in folder.files] == [folder.path]
    kind = next(_kinds(folder)) if is_file else Kind.MBOX
    if kind is None:  # A pipe.
        return Step(folder, labeller.piped, own_labels=True)
    if kind in (Kind.MESSAGE, Kind.EMLX, Kind.OUTLOOK, Kind.DOCUMENT):
        raise InputError(f"{folder.path} has no label. Give it one, as in spam={folder.path}")
    if kind is Kind.TEXT and labeller.options.lines and not alone:
        kind = Kind.TABLE  # As in "good.txt bad.txt".
    # One table may be many files, as in "data/train-00000.parquet" and "label=bug/part-0.csv".
    is_part = split_name(folder.path)[1] in ("parquet", "arrow") or partition_of(folder.path)
    if kind in (Kind.INDEX, Kind.TEXT) or (kind is Kind.TABLE and (len(parts) == 1 or is_part)):
        default = None if alone or kind is Kind.TEXT or "=" in label else label
        return Step(folder, labeller.own, wanted, own_labels=True, default_label=default)
    if not label:
        return Step(folder, lambda _: UNLABELLED, wanted)
    return Step(folder, labeller.fixed(label, folder.name), wanted)


def _spam_or_ham(parts: list[str]) -> str | None:
    """In "train/ham" the label is ham."""
    return next((part for part in parts if part.casefold() in (HAM, SPAM, "junk")), None)
