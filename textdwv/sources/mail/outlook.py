"""Outlook's .msg files as ordinary messages."""

from email.message import EmailMessage
from email.utils import format_datetime

from oxmsg import Message

from textdwv.fields import Named, end_of_fields

_TRANSPORT_HEADERS = 0x007D  # PidTagTransportMessageHeaders. Mail that never travelled has none.
_MESSAGE_ID = 0x1035  # PidTagInternetMessageId
_MIME = Named("content-.+?", "mime-version")  # They describe a body that Outlook has taken apart.


def as_message(path: str) -> bytes:
    saved = Message.load(path)
    received = (saved.properties.str_prop_value(_TRANSPORT_HEADERS) or "").encode(errors="replace")
    if received.startswith(b"Microsoft Mail Internet Headers"):
        received = received.partition(b"\n")[2]
    received = _MIME.without(received[: end_of_fields(received)].replace(b"\r", b"")).strip()
    built = EmailMessage()
    fields = {
        "From": saved.sender,
        "To": ", ".join(recipient.email_address for recipient in saved.recipients),
        "Subject": saved.subject,
        "Date": saved.sent_date and format_datetime(saved.sent_date),
        "Message-ID": saved.properties.str_prop_value(_MESSAGE_ID),
    }
    for name, value in fields.items():
        if value and Named(name).topmost(received) is None:
            built[name] = " ".join(value.strip("\0").split())
    html = saved.html_body
    built.set_content((html or saved.body or "").strip("\0"), "html" if html else "plain")
    for attachment in saved.attachments:
        kind, _, subtype = (attachment.mime_type or "").strip("\0").partition("/")
        if not subtype or kind in ("multipart", "message"):
            kind, subtype = "application", "octet-stream"
        name = " ".join((attachment.file_name or "").strip("\0").split())
        built.add_attachment(attachment.file_bytes or b"", kind, subtype, filename=name)
        built.set_boundary("=_outlook_=")  # A random one would give a new id at each reading.
    return (received + b"\n").lstrip() + built.as_bytes()
