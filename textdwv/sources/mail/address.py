"""The address of an IMAP account. No message here repeats what was typed."""

import re
from typing import NamedTuple, Self

from textdwv.errors import InputError

PASSWORD = "TEXTDWV_IMAP_PASSWORD"
PORTS = {"imaps": 993, "imap": 143}  # TLS from the start, or after STARTTLS.

_FORM = "Write it as imaps://user@host, or imaps://user@host:port/Folder."


class Unavailable(InputError):
    """The server cannot be used just now, so it makes sense to try again."""


class Throttled(Unavailable):
    """The account has downloaded too much. More requests would only prolong the block."""


def is_address(name: str) -> bool:
    return name[:8].lower().startswith(("imaps://", "imap://"))


class Address(NamedTuple):
    user: str
    host: str
    port: int
    folder: str = ""  # With "/" between its parts. Empty for the whole account.
    scheme: str = "imaps"

    @classmethod
    def parse(cls, url: str) -> Self:
        """
        >>> Address.parse("imaps://ann@example.org@Mail.example.org/Lists/C#")[:4]
        ('ann@example.org', 'mail.example.org', 993, 'Lists/C#')
        """
        from urllib.parse import unquote

        scheme, _, rest = url.partition("://")
        scheme = scheme.lower()
        if ":" in rest.rpartition("@")[0].partition("/")[0]:
            raise InputError(
                f"Other users can see a password in an address. Put it in ${PASSWORD} instead."
            )
        match = re.fullmatch(r"([^/\s]+)@([\w.-]+|\[[\w:.]+\])(?::([0-9]{1,5}))?(?:/(.*))?", rest)
        if not match or int(match[3] or 0) > 65535 or not unquote(rest).isprintable():
            raise InputError(f"The IMAP address is incomplete or malformed. {_FORM}")
        user, host, port, folder = match.groups("")
        number = int(port or PORTS[scheme])
        if scheme == "imap" and number == PORTS["imaps"]:
            raise InputError(f"imap:// means STARTTLS, which port {number} lacks. Write imaps://")
        host, folder = host.strip("[]").lower(), unquote(folder).strip("/")
        return cls(unquote(user), host, number, folder, scheme)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = f":{self.port}" if self.port != PORTS[self.scheme] else ""
        return f"{self.scheme}://{self.user}@{host}{port}/{self.folder}".rstrip("/")
