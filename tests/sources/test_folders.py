import pytest
from hypothesis import given
from hypothesis import strategies as st
from imapclient import imap_utf7

from textdwv.sources.mail.folders import Role, decode_name, role_of


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (Role.JUNK, ["Junk-E-Mail", "INBOX.spam", "[Gmail]/Spam", "Courrier inde\u0301sirable"]),
        (Role.TRASH, ["Deleted Items", "Papierkorb", "Trash/Junk", "Корзина"]),
        (Role.SENT, ["Sent-1", "sent-mail", "Archive/Sent", "[Google Mail]/Gesendet"]),
        (Role.INBOX, ["INBOX", "Posteingang"]),
        (Role.OWN, ["Spam reports", "INBOX/Work", "Presents"]),
        (Role.DOUBTFUL, ["Research/Spam", "Junk/Not spam"]),
        (Role.VIRTUAL, ["[Gmail]/Important", "[Gmail].Important", "Starred"]),
        (Role.ALL_MAIL, ["[Gmail]/All Mail", "[Gmail].Todos", "Alle Nachrichten"]),
        (Role.JUNK, ["İstenmeyen", "ISTENMEYEN", "Søppel", "Thư rác"]),
        (Role.TRASH, ["Slettet", "Reciclagem", "Смітник", "废件箱", "Paperera", "Trash.2023"]),
        (Role.SENT, ["Envoyé", "Odesláno", "INBOX.Sent.2019"]),
        (Role.DOUBTFUL, ["Junk.Old"]),
        (Role.OWN, ["Todos", "Models", "alt.spam", "Unread", "Important"]),
    ],
)
def test_roles_by_name(role, names):
    assert [role_of(name) for name in names] == [role] * len(names)


def test_the_user_outranks_flags_and_flags_outrank_names():
    assert role_of("Spam", ["\\Archive"]) is Role.ARCHIVE
    assert role_of("Old", ["\\Archive"], junk_folder="old") is Role.JUNK


@given(st.text())
def test_names_decode_as_imapclient_encodes_them(name):
    assert decode_name(imap_utf7.encode(name).decode()) == name
