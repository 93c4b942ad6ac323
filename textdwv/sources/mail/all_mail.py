"""Gmail's All Mail: the only home of archived mail, and a list of every other folder's too."""

from collections import Counter
from collections.abc import Callable, Iterable

from textdwv.fields import Named
from textdwv.sources.mail.filed import header_hash
from textdwv.sources.mail.folders import Role

_FROM, _RECIPIENT = Named("from"), Named("delivered-to", "to")


class AllMail:
    """Made from the role and header of every message in an account's other folders."""

    def __init__(
        self, others: Iterable[tuple[Role, bytes]], own_headers: Callable[[], Iterable[bytes]]
    ) -> None:
        self._roles = {header_hash(header): role for role, header in others if header}
        roles = set(self._roles.values())
        self.holds_inbox = Role.INBOX not in roles  # Apple Mail keeps Gmail's inbox only here,
        self._user = ""
        if Role.SENT not in roles:  # and its sent mail, which is from the commonest recipient.
            recipients = Counter(_address(_RECIPIENT, header) for header in own_headers())
            self._user = max(filter(None, recipients), key=recipients.__getitem__, default="")

    def role(self, header: bytes) -> Role:
        """Return whether a message is listed elsewhere, sent or archived."""
        if header_hash(header) in self._roles:
            return Role.VIRTUAL
        return Role.SENT if self._user and _address(_FROM, header) == self._user else Role.ARCHIVE


def _address(field: Named, header: bytes) -> str:
    from email.utils import parseaddr

    value = (field.topmost(header) or b"")[:1000].decode("latin-1")
    return parseaddr(" ".join(value.replace("(", " ").split()))[1].lower()
