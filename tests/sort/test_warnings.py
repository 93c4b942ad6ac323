"""How a warning shows, and what it prevents."""

from tests.mail_users import FAILED, SEEN, sent_by
from textdwv import Classifier


def test_warnings_show_in_the_plan_and_as_flags(imap_user, cli, sort, mail):
    user = imap_user()
    user.add("INBOX", FAILED + mail("spam", "junked"))
    user.add("INBOX", FAILED + mail("ham", "unsure"))
    user.add("INBOX", mail("spam", "plain"))

    def flags(folder):
        return [flags for _, flags in user.contents()[folder]]

    assert cli("sort", user.name).stderr.count("Warning (forged)") == 2
    assert flags("INBOX") == [set()] * 3
    sort(user, "--apply")
    assert flags("Junk") == [{"$Phishing"}, set()]
    assert flags("INBOX") == [{"$Phishing", "\\Flagged"}]
    user.flag("unsure", "INBOX")
    sort(user, "--undo")
    assert sort(user, "--apply", "--rescan") == [] and flags("INBOX") == [set()] * 3


def test_allowing_a_sender_returns_their_mail_but_no_forgery(user, cli, sort, mail):
    user.add("INBOX", sent_by("shop@example.org", mail("spam", "theirs")))
    user.add("INBOX", FAILED + sent_by("shop@example.org", mail("spam", "forged")))
    user.add("INBOX", mail("spam", "other"))
    assert len(sort(user, "--apply")) == 3
    cli("senders", "allow", "shop@example.org")
    assert sort(user, "--apply") == [("move", "theirs", "INBOX")]


def test_an_opened_phish_is_no_example_of_ham(user, cli, sort, mail, monkeypatch, tmp_path):
    def trained():
        cli("train", user.name)
        named = (e for e in Classifier.load().examples() if not e.subject.isdigit())
        return {example.subject: example.label for example in named}

    for name in ("opened", "archived", "junked", "cleared"):
        user.add("INBOX", FAILED + mail("ham", name))
    user.add("INBOX", FAILED + mail("spam", "opened in time"), SEEN)
    user.add("INBOX", mail("ham", "plain"), SEEN)
    assert [row[0] for row in sort(user, "--apply")] == ["mark"] * 4
    for name in ("opened", "archived", "junked"):
        user.flag(name, "INBOX", *SEEN)
    user.flag("cleared", "INBOX", *SEEN, "$NotJunk")
    user.create("Archive")
    user.move("archived", "INBOX", "Archive")
    user.move("junked", "INBOX", "Junk")
    assert trained() == {"plain": "ham", "junked": "spam"}
    sort(user, "--apply")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "new machine"))
    assert trained() == {"plain": "ham", "junked": "spam", "cleared": "ham"}
