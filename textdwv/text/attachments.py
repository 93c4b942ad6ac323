"""Attachments that run or open a page when their reader expects a document."""

import re

_PROGRAM = re.compile(
    r"\.(?:exe|com|scr|pif|bat|cmd|cpl|dll|hta|jar|js|jse|lnk|msi|ps1|reg|vb[es]|ws[fh]|apk|iso|img"
    r"|vhdx?|one|docm|xlsm|xll|url)$"
)
_PAGE = re.compile(r"\.(?:[sx]?html?|mht(?:ml)?|svgz?)$")
_DOUBLE = re.compile(r"\.(?:pdf|docx?|xlsx?|jpe?g|png|txt)[\s_]*\.(?:zip|rar|7z|gz|z|ace|arj|cab)$")


def disguise(attachment: str) -> str | None:
    """Say what an attachment really is, given its type and name, if that could do harm.

    >>> [disguise(f"a/b {name}") for name in ("Bill.PDF.exe", "scan.pdf.zip", "log.tar.gz")]
    ['a program', 'an archive named as a document', None]
    """
    kind, _, name = attachment.lower().rstrip(". ").partition(" ")
    if _PROGRAM.search(name) and not kind.startswith("message/"):
        return "a program"
    if _PAGE.search(name):
        return "a web page"
    return "an archive named as a document" if _DOUBLE.search(name) else None
