"""What a sender's record does: correspondents, reports, rescues, rules and reputation."""

from dataclasses import replace

import pytest

from tests.model.senders.messages import FRIEND, NOTE, PRIZE, RECEIPT, mail, reasons, verdict
from textdwv import Classifier, InputError


def sent(to, fields=""):
    head = f"From: me@home.example\nTo: {to}\nMessage-ID: <mine@home.example>\n{fields}"
    return f"{head}Date: Mon, 2 Jun 2025 10:00:00 +0000\n\nA private matter.".encode()


@pytest.fixture
def junk(sample):
    """Return a function from a sender to a message whose wording is spam."""
    return lambda sender, **more: mail(sender, sample[1].text, subject=sample[1].subject, **more)


def test_someone_written_to_is_never_spam(model, path, junk):
    theirs = junk("Bo <bo@far.example>")
    assert verdict(model, theirs) == "spam"
    assert model.note_sent([sent("Bo <BO@far.example>")])
    assert not model.note_sent([sent("bo@far.example")])
    assert verdict(model, theirs) == "unsure"  # Their account may have been taken over.
    assert reasons(model, mail("bo@far.example", NOTE)) == ["correspondent"]
    assert verdict(model, junk("bo@far.example", result="fail")) == "spam"
    assert b"far.example" not in path.read_bytes()
    model.learn(mail("bo@far.example", PRIZE), "spam")
    assert verdict(model, mail("bo@far.example", f"Sorry, I was hacked. {NOTE}")) == "ham"


def test_reporting_a_forgery_does_not_count_against_the_sender(model, junk):
    model.note_sent([sent("bo@far.example")])
    model.learn([mail("bo@far.example", f"{PRIZE} {n}", "fail") for n in range(4)], "spam")
    for result in ("pass", "none", None):
        assert verdict(model, mail("bo@far.example", NOTE, result)) == "ham"


def test_only_a_reply_to_the_users_own_message_gains(model, junk):
    model.note_sent([sent("desk@far.example")])
    plain, real, invented = (
        model.classify_one(junk("bo@other.example", fields=fields))
        for fields in ("", "In-Reply-To: <mine@home.example>\n", "In-Reply-To: <1@home.example>\n")
    )
    assert (real.verdict, invented.scores) == ("unsure", plain.scores)
    assert (real.reasons, invented.reasons) == (["correspondent"], [])


def test_a_bounce_of_the_users_own_message_is_never_spam(model, sample):
    def bounce(sender, id):
        text = f"{sample[1].text}\n\nTo: desk@far.example\nMessage-Id:\n <{id}@home.example>"
        return mail(sender, text, subject=sample[1].subject)

    model.note_sent([sent("desk@far.example")])
    own, other = (bounce("MAILER-DAEMON@mx.other.example", id) for id in ("mine", "1"))
    assert (verdict(model, own), verdict(model, other)) == ("unsure", "spam")
    assert verdict(model, bounce("bo@other.example", "mine")) == "spam"


def test_notes_to_oneself_and_holiday_notices_vouch_for_nobody(model, junk):
    model.note_sent(
        [sent("me@home.example"), sent("bo@far.example", "Auto-Submitted: auto-replied\n")]
    )
    assert verdict(model, junk("me@home.example", result=None)) == "spam"
    assert verdict(model, junk("bo@far.example")) == "spam"


def test_a_rescued_sender_is_not_junked_again(model, junk):
    model.learn(mail("rosa@yahoo.com", "It has been twenty years!"), "ham")
    for _ in range(2):
        assert verdict(model, junk("rosa@yahoo.com")) != "spam"
        assert verdict(model, junk("other@yahoo.com")) == "spam"
        model.refit()


PEST = ["Quick question about your site", "Just bumping this", "Any thoughts?", "Last try"]


@pytest.mark.parametrize("pest", ["mike@gmail.com", "weber@seo.example"])
def test_a_pest_is_junked_whatever_they_write(model, pest):
    model.learn([mail(pest, text) for text in PEST], "spam")
    assert verdict(model, mail(pest, NOTE)) == "spam"
    assert verdict(model, mail("anna@gmail.com", NOTE)) != "spam"


def test_a_correspondent_may_write_to_herself(model, junk):
    model.note_sent([sent("bo@far.example")])
    to_herself = b"To: bo@far.example\n" + junk("bo@far.example", result=None)
    assert reasons(model, to_herself) == ["correspondent"]


def test_a_list_author_who_was_rescued_can_be_reported(model):
    def post(text):
        return mail(
            "Bob via Club <club@lists.example>", text, fields="List-Post: <club@lists.example>\n"
        )

    model.learn(post("Hello all"), "ham")
    model.learn(list(map(post, PEST)), "spam")
    assert verdict(model, post(NOTE)) == "spam"


@pytest.mark.parametrize(
    ("sender", "fields"),
    [
        ("Site <wordpress@mill.example>", ""),
        ("Site <info@mill.example>", ""),
        ("Site <wordpress@mill.example>", "Reply-To: {who}@gmail.com\n"),
        ("{who} (via Drive) <shares-noreply@drive.example>", ""),
        ("{who}@far.example", "List-Post: <mailto:walks@lists.example>\n"),
        ("Site <hello@mill.example>", "Reply-To: {who}@far.example\n"),
        ("{who} via Walks <walks@lists.example>", "List-Post: <mailto:walks@lists.example>\n"),
    ],
)
def test_a_form_or_a_list_is_not_one_sender(model, sender, fields):
    def through(who, text):
        footer = "This message was passed on by the Old Mill's site. Manage it in your settings."
        return mail(sender.format(who=who), f"{text}\n{footer}", fields=fields.format(who=who))

    model.learn([through(f"mike{n % 2}", text) for n, text in enumerate(PEST * 2)], "spam")
    for _ in range(2):
        assert verdict(model, through("anna", "Have you a table for four on Friday?")) != "spam"
        model.refit()


def test_reporting_a_clone_does_not_junk_the_original(model):
    notice = "Your statement is ready. Sign in to view it. We never ask for your password by mail."
    model.learn(mail("alerts@bank-a.example", notice, "fail"), "spam")
    for _ in range(2):
        assert verdict(model, mail("alerts@realbank.example", notice)) == "unsure"
        model.refit()


def test_reporting_many_sites_notices_does_not_junk_a_signed_one_like_them(model):
    def notice(site, result="pass"):
        text = RECEIPT.format(n=len(site))
        return mail(f"shop@{site}.example", f"{text} https://{site}.example/order", result)

    model.learn([notice("mill" + "x" * n) for n in range(20)], "spam")
    assert verdict(model, notice("orchard", "fail")) == "spam"
    for _ in range(2):
        assert verdict(model, notice("orchard")) == "unsure"
        assert verdict(model, notice("orchard", "fail")) != "ham"
        model.refit()


def test_a_rescued_text_is_no_pass_for_spam_that_opens_with_it(model, sample):
    news = " ".join(f"Row {n} of the allotment grows leek{n} and chard{n}." for n in range(30))
    model.learn(mail("news@plot.example", news), "ham")
    for spam in (sample[1], sample[4]):
        assert verdict(model, replace(spam, text=f"{news}\n{spam.text}")) != "ham"


def test_rules(model, junk):
    before = model.classify_one(mail(FRIEND, NOTE))
    assert model.senders.block("Far.example") and model.senders.allow("Bo <bo@mail.far.example>")
    assert verdict(model, mail("cy@mail.far.example", NOTE)) == "spam"
    assert verdict(model, mail("cy@afar.example", NOTE)) != "spam"
    assert verdict(model, junk("bo@mail.far.example")) == "ham"
    assert verdict(model, junk("bo@mail.far.example", result="fail")) == "spam"
    model.refit()
    assert model.senders.list() == [("bo@mail.far.example", "allow"), ("far.example", "block")]
    assert model.senders.remove("far.example") and not model.senders.remove("far.example")
    assert model.classify_one(mail(FRIEND, NOTE)) == before
    with pytest.raises(InputError, match="no address or domain"):
        model.senders.block("Mike")


def test_one_users_lessons_stand_on_the_site_and_stay_small(model, tmp_path, sample):
    from textdwv.model.scoring.verdicts import judge_each

    before = list(model.classify(sample))
    user = Classifier.load(tmp_path / "user.dwv", create=True, over=model)
    user.learn([mail("mike@gmail.com", text) for text in PEST], "spam")
    message = next(iter(user.examples())).document
    assert list(model.classify(sample)) == before
    both = judge_each([user.judge(), model.judge()], [message] * 2)
    assert both == [user.classify_one(message), model.classify_one(message)]
    assert both[0].verdict == "spam" != both[1].verdict
    assert (tmp_path / "user.dwv").stat().st_size < 30_000


def test_no_threshold_changes_what_the_policy_decides(model):
    model.learn([mail("mike@gmail.com", text) for text in PEST], "spam")
    for threshold in (0, 0.6, 0.95, 1):
        pest, forged = model.classify(
            [mail("mike@gmail.com", NOTE), mail(FRIEND, NOTE, "fail")], threshold=threshold
        )
        assert (pest.verdict, pest.reasons) == ("spam", ["reported"])
        assert forged.verdict != "ham" and forged.reasons == ["forged"]


def test_a_popular_domain_counts_only_where_it_vouches_and_an_unlisted_one_junks_nothing():
    starter = Classifier.load("starter")
    popular, unchecked, unlisted = starter.classify(
        mail(f"Orders <orders@{domain}>", RECEIPT, result)
        for domain, result in (("ikea.com", "pass"), ("ikea.com", None), ("gr-spade.org", "pass"))
    )
    assert popular.scores["spam"] < unchecked.scores["spam"] / 10
    assert unlisted.verdict == "ham"


def test_a_rule_that_could_have_no_effect_is_refused(cli, labelled, tmp_path):
    missing = cli("senders", "block", "a.example", "--model", tmp_path / "none.dwv", check=False)
    assert missing.returncode and not (tmp_path / "none.dwv").exists()
    labels = ["Receipts" if document.label == "spam" else "ham" for document in labelled]
    with pytest.raises(InputError, match="spam"):
        Classifier.train(labelled, labels, base="none").senders.block("a.example")
