"""Which folders are the user's own, and how a new one is made."""

import pytest

from textdwv import read, read_labelled

SHARED_WITHOUT_PREFIX = """
namespace inbox {{
  prefix = INBOX.
}}
namespace shared {{
  type = public
  prefix =
  location = maildir:{root}/home/shared
}}
"""


@pytest.mark.parametrize("subscribed", [[], ["Family.Close"]])
def test_a_created_folder_is_subscribed(imap_user, cli, model, mail, subscribed):
    user = imap_user()
    for folder in subscribed:
        user.create(folder)
        user.client.subscribe_folder(folder)
    user.add("INBOX", mail("spam"))
    cli("sort", user.server.maildir, "--apply", "--junk-folder", "Held/Müll")
    names = {name for _, _, name in user.server.connect().list_sub_folders()}
    assert names == {"Held.Müll", *subscribed}


def test_a_created_folder_is_subscribed_for_courier(maildir_user, sort, mail):
    (maildir_user.root / "courierimapsubscribed").write_text("INBOX\n")
    maildir_user.add("INBOX", mail("spam"))
    sort(maildir_user, "--apply")
    assert (maildir_user.root / "courierimapsubscribed").read_text() == "INBOX\nINBOX.Junk\n"


def test_a_shared_namespace_without_a_prefix_is_left_alone(dovecot, imap_user, sort, mail):
    user = imap_user(SHARED_WITHOUT_PREFIX.format(root=dovecot.root))
    user.create("Spam", "Receipts", "Board")
    for folder in ("Spam", "Board"):
        user.add(folder, mail("ham", f"shared {folder}"))
    user.add("INBOX", mail("spam", "private"))
    user.add("INBOX", mail("Receipts", "receipt"), ["\\Seen"])
    assert sort(user, "--apply", "--junk-folder", "Spam") == [("move", "private", "INBOX/Spam")]
    assert [document.subject for document in read_labelled(user.name)] == ["receipt"]
    assert [document.subject for document in read(f"{user.name}/Spam")] == ["private"]
    assert [document.subject for document in read(f"{user.name}/Board")] == ["shared Board"]


def test_all_mail_is_neither_tracked_nor_taught_twice(imap_user, sort, mail):
    user = imap_user("namespace inbox {\n mailbox Everything {\n special_use = \\All\n}\n}\n")
    user.create("Junk", "Sent", "Everything")
    user.add("Junk", mail("spam", "junk"))
    user.add("Everything", mail("ham", "archived"))
    for folder, name, flags in [
        ("INBOX", "read", ["\\Seen"]), ("INBOX", "unread", []), ("Sent", "sent", ["\\Seen"]),
    ]:  # fmt: skip
        user.add(folder, mail("ham", name), flags)
        user.copy(name, folder, "Everything")
    found = sorted((document.subject, document.label) for document in read_labelled(user.name))
    assert found == [("archived", "ham"), ("junk", "spam"), ("read", "ham")]
    assert sort(user, "--apply") == []
    user.copy("junk", "Junk", "Everything")
    user.mark_deleted("junk", "Junk")
    assert sort(user, "--apply") == []
