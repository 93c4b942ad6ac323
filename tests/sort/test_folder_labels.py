"""The user's own folders become labels, and take only their usual mail."""

import shutil
from itertools import product

from tests.mail_users import fill
from textdwv import Classifier
from textdwv.fields import Named

TRAVEL = b"boarding pass flight gate seat luggage departure airport terminal passenger check-in\n"


def test_a_new_folder_becomes_a_label(maildir_user, sort, mail):
    def booking(name):
        head = mail("ham", name).replace(b"ham", b"air").partition(b"\n\n")[0]
        return head + b"\n\n" + TRAVEL + name.encode()

    user = maildir_user
    user.create("Junk", "Receipts", "Family")
    user.add("Family", mail("ham"))
    user.add("INBOX", mail("ham", "letter"))
    for number in range(8):
        user.add("INBOX", booking(f"booking {number}"))
    assert sort(user, "--apply") == []
    user.create("Travel")
    for number in range(8):
        user.move(f"booking {number}", "INBOX", "Travel")
    user.move("letter", "INBOX", "Family")
    assert [row[::2] for row in sort(user, "--apply")] == [("learn", "Travel")] * 8
    user.add("INBOX", booking("next booking"))
    user.add("INBOX", mail("ham"))
    assert sort(user, "--apply") == [("move", "next booking", "Travel")]


def test_without_folder_labels_such_moves_earn_one_hint(maildir_user, cli, mail):
    user = maildir_user
    user.create("Junk", "Travel")
    fill(user, mail)
    for name in "ab":
        user.add("INBOX", mail("ham", name))
    cli("setup", user.name)
    for name, hints in (("a", 1), ("b", 0)):
        user.move(name, "INBOX", "Travel")
        assert cli("sort", "--apply").stderr.count("--folder-labels") == hints
    assert set(Classifier.load().labels) == {"ham", "spam"}


URGENT = {
    "Your verification code": "Enter 530914 to finish signing in. The code expires in ten minutes.",
    "Security alert": "A new device signed in to your account. If it was not you, tell us at once.",
    "Choose a new password": "Someone asked to reset your password. The link works for one hour.",
}


def test_real_folders_take_their_usual_mail_but_not_their_senders_alerts(corpus, cli, tmp_path):
    root, usual = shutil.copytree(corpus("inbox") / "Maildir", tmp_path / "Maildir"), {}
    shutil.rmtree(root / ".Archive")
    for folder in ("Receipts", "Newsletters", "Lists"):
        for file in sorted((root / f".{folder}/cur").iterdir())[::10]:
            usual[f"{folder}{len(usual)}"] = file.read_bytes()
            file.unlink()
    cli("setup", root, "--folder-labels")
    for name, message in usual.items():
        (root / "new" / name).write_bytes(message)
    senders = [message for name, message in usual.items() if not name.startswith("Lists")][::4]
    for number, (message, subject) in enumerate(product(senders, URGENT)):
        kept = Named("received", "authentication-results", "from", "to").all(
            message.split(b"\n\n")[0]
        )
        head = b"".join(b"%b:%b\n" % field for field in kept)
        text = f"Subject: {subject}\n\n{URGENT[subject]}\n"
        (root / f"new/urgent{number}").write_bytes(head + text.encode())
    cli("sort", "--apply")
    assert not [file.name for file in root.glob(".*/*/urgent*")]
    for folder in ("Receipts", "Newsletters", "Lists"):
        filed = list(root.glob(f".{folder}/*/{folder}*"))
        assert len(filed) >= 0.8 * sum(name.startswith(folder) for name in usual), folder
