"""The address of an IMAP account, and its password. No message here repeats what was typed."""

import os
import re
import sys
from typing import NamedTuple, Self

from textdwv.errors import InputError

PASSWORD = "TEXTDWV_IMAP_PASSWORD"
PASSWORD_COMMAND = "TEXTDWV_IMAP_PASSWORD_COMMAND"
PORT = 993

_FORM = "Write it as imaps://user@host, or imaps://user@host:port/Folder."


def is_address(name: str) -> bool:
    return name[:8].lower().startswith(("imaps://", "imap://"))


class Address(NamedTuple):
    user: str
    host: str
    port: int = PORT
    folder: str = ""  # With "/" between its parts. Empty for the whole account.

    @classmethod
    def parse(cls, url: str) -> Self:
        """
        >>> Address.parse("imaps://ann@example.org@Mail.example.org/Lists/C#")
        Address(user='ann@example.org', host='mail.example.org', port=993, folder='Lists/C#')
        """
        from urllib.parse import unquote

        scheme, _, rest = url.partition("://")
        if scheme.lower() != "imaps":
            raise InputError(f"imap:// would send the password unencrypted. {_FORM}")
        if ":" in rest.rpartition("@")[0].partition("/")[0]:
            raise InputError(
                f"Other users can see a password in an address. Put it in ${PASSWORD} instead."
            )
        match = re.fullmatch(r"([^/\s]+)@([\w.-]+|\[[\w:.]+\])(?::([0-9]{1,5}))?(?:/(.*))?", rest)
        if not match or int(match[3] or PORT) > 65535 or not unquote(rest).isprintable():
            raise InputError(f"The IMAP address is incomplete or malformed. {_FORM}")
        user, host, port, folder = match.groups("")
        return cls(
            unquote(user), host.strip("[]").lower(), int(port or PORT), unquote(folder).strip("/")
        )

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = f":{self.port}" if self.port != PORT else ""
        return f"imaps://{self.user}@{host}{port}/{self.folder}".rstrip("/")

    def password(self, command: str | None = None) -> str:
        """Take it from the command given, else from the environment, else from the terminal."""
        if not command and os.environ.get(PASSWORD):
            return os.environ[PASSWORD]
        if command := command or os.environ.get(PASSWORD_COMMAND):
            from subprocess import PIPE, run

            ended = run(command, shell=True, stdout=PIPE)
            password = os.fsdecode(ended.stdout).partition("\n")[0].removesuffix("\r")
            if ended.returncode or not password:
                raise InputError("The password command failed or printed nothing. Try it alone.")
            return password
        if not sys.stdin.isatty():
            raise InputError(
                f"{self} needs a password. Set ${PASSWORD}, or ${PASSWORD_COMMAND} "
                "to a command that prints it."
            )
        from getpass import getpass

        return getpass(f"Password for {self.user} at {self.host}: ")
