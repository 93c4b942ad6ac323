"""What a person does in a mail client, over IMAP or in a Maildir."""

import re
import shutil
from contextlib import suppress
from itertools import count

SEEN = ["\\Seen"]
FAILED = b"Authentication-Results: mx.example.org; dmarc=fail header.from=example.org\n"


def subject(message):
    return message.split(b"Subject: ")[1].splitlines()[0].decode()


class ImapUser:
    """What a mail client does, with messages named by their subjects."""

    def __init__(self, server):
        self.name, self.server, self.client = server.url, server, server.connect()

    def create(self, *folders):
        for folder in folders:
            self.client.create_folder(folder)

    def add(self, folder, message, flags=()):
        self.client.append(folder, message, flags)

    def _messages(self, folder):
        self.client.select_folder(folder, readonly=True)
        fetched = self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS"])
        return {
            uid: (
                item[b"BODY[]"].replace(b"\r\n", b"\n"),
                {flag.decode() for flag in item[b"FLAGS"]} - {"\\Recent"},
            )
            for uid, item in fetched.items()
            if item.get(b"BODY[]")
        }

    def contents(self):
        """Return each folder's messages with their flags."""
        folders = [
            name for flags, _, name in self.client.list_folders() if b"\\Noselect" not in flags
        ]
        return {folder: sorted(self._messages(folder).values()) for folder in folders}

    def where(self, name):
        return sorted(
            folder
            for folder, messages in self.contents().items()
            for message, _ in messages
            if subject(message) == name
        )

    def _find(self, name, folder):
        uids = [uid for uid, (data, _) in self._messages(folder).items() if subject(data) == name]
        self.client.select_folder(folder)
        assert uids
        return uids

    def move(self, name, source, target):
        self.client.move(self._find(name, source), target)

    def copy(self, name, source, target):
        self.client.copy(self._find(name, source), target)

    def mark_deleted(self, name, folder):
        self.client.delete_messages(self._find(name, folder))

    def flag(self, name, folder, *flags):
        """Give a message these flags, and no others."""
        self.client.set_flags(self._find(name, folder), flags)


class MaildirUser(ImapUser):
    """The same on files, as a client that has no server does it."""

    def __init__(self, root):
        self.name, self.root, self._numbers = str(root), root, count()
        self.create("INBOX")

    def path(self, folder):
        return self.root if folder == "INBOX" else self.root / f".{folder}"

    def create(self, *folders):
        for folder in folders:
            for part in ("cur", "new", "tmp"):
                (self.path(folder) / part).mkdir(parents=True)

    def add(self, folder, message, flags=()):
        letters = self._letters(folder, flags)
        name = f"{next(self._numbers)}.host"
        (self.path(folder) / "tmp" / name).write_bytes(message)
        final = f"cur/{name}:2,{letters}" if flags else f"new/{name}"
        (self.path(folder) / "tmp" / name).rename(self.path(folder) / final)

    def _letters(self, folder, flags):
        """Write flags as Dovecot does. Every folder gets the same list of keywords."""
        keywords = ["$Junk", "$NotJunk", "NonJunk", "todo", "$HasAttachment"]
        letters = dict(zip(keywords, "abcde", strict=True))
        if letters.keys() & flags:
            lines = (f"{number} {keyword}\n" for number, keyword in enumerate(keywords))
            (self.path(folder) / "dovecot-keywords").write_text("".join(lines))
        letters |= {"\\Deleted": "T", "\\Answered": "R", "$Forwarded": "P"}
        return "".join(sorted(letters.get(flag, flag[1]) for flag in flags))

    def _files(self, folder):
        return [file for part in ("new", "cur") for file in (self.path(folder) / part).iterdir()]

    def contents(self):
        contents = {}
        for folder in ["INBOX", *(path.name[1:] for path in self.root.glob(".*"))]:
            contents[folder] = []
            for file in self._files(folder):
                with suppress(FileNotFoundError):
                    state = {file.parent.name, *file.name.partition(":2,")[2]}
                    contents[folder].append((file.read_bytes(), state))
            contents[folder].sort()
        return contents

    def _find(self, name, folder):
        return next(file for file in self._files(folder) if subject(file.read_bytes()) == name)

    def move(self, name, source, target):
        file = self._find(name, source)
        file.rename(self.path(target) / file.parent.name / file.name)

    def copy(self, name, source, target):
        copy = self.path(target) / "cur" / f"{next(self._numbers)}.host:2,"
        shutil.copy2(self._find(name, source), copy)

    def mark_deleted(self, name, folder):
        self.flag(name, folder, "\\Deleted")

    def flag(self, name, folder, *flags):
        file, letters = self._find(name, folder), self._letters(folder, flags)
        file.rename(self.path(folder) / "cur" / f"{file.name.partition(':')[0]}:2,{letters}")


def sent_by(sender, message):
    return re.sub(b"From: .*", b"From: " + sender.encode(), message)


def fill(user, mail, kinds=(("INBOX", "ham"), ("Junk", "spam"))):
    for folder, kind in kinds:
        for _ in range(60):
            user.add(folder, mail(kind), SEEN)
