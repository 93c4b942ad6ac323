"""How much of a message is read. docs/reading.md explains each limit."""

# Passing one of these is reported in the document's error. All are far above real mail.
MAX_HEADER_BYTES = 4 << 20
MAX_DEPTH = 50
MAX_PARTS = 10_000
MAX_ENCLOSED_BYTES = 256 << 20  # Every level of enclosure copies all that is inside it.
MAX_MARKUP_BYTES = 16 << 20  # Text and HTML as sent, padding included.
MAX_TAGS = 300_000

# What passes one of these is dropped silently, since enough has been read.
MAX_TEXT_CHARS = 100_000
MAX_KEPT_HEADER_BYTES = 256 << 10
MAX_KEPT_HTML_CHARS = 256 << 10
MAX_FIELD_CHARS = 4_000
MAX_ATTACHMENTS = 100
MAX_LINKS = 50

# Past one of these all text is read, hidden or not. The parser's time can grow as tags squared.
MAX_STYLED_TAGS = 20_000
TAGS_PER_PAGE = 20  # Each HTML part costs as much as this many.
MAX_SELECTOR_TESTS = 200_000  # A page's tags times the selectors that are followed.

START_BYTES = 128 << 10  # How much is still read of something that is past a limit.
