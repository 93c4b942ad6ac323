"""The codes in a result's ``reasons``. docs/design.md says what each does to the verdict."""

from collections.abc import Iterable

FORGED = "forged"
LOOKALIKE = "lookalike"
DECEPTIVE_LINK = "deceptive-link"
DANGEROUS_ATTACHMENT = "dangerous-attachment"
WARNINGS = (FORGED, LOOKALIKE, DECEPTIVE_LINK, DANGEROUS_ATTACHMENT)

TAUGHT = "taught"
GTUBE = "gtube"
BLOCKED = "blocked"
UNREADABLE = "unreadable"
ALLOWED = "allowed"
CORRESPONDENT = "correspondent"
REPORTED = "reported"


def has_warning(codes: Iterable[str] | None) -> bool:
    return any(code in WARNINGS for code in codes or ())
