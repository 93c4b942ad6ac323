"""Who is writing: correspondents, rules, history, impersonation and lures."""

from dataclasses import replace

import pytest

from textdwv import Classifier, InputError

RECEIPT = (
    "Thank you for your order {n}. Your parcel of garden tools leaves our Hereford warehouse "
    "tomorrow, and the courier will ring before noon. Keep this receipt for the warranty."
)
PRIZE = (
    "YOU HAVE WON $1,000,000!!! Click here now to claim your FREE prize. Act now, limited offer!"
)
NOTE = "Are we still meeting on Monday? I will bring the notes and the agenda."
LINK = '<a href="//evil.example">www.bank.com</a>'
DECEPTIVE = "deceptive-link"
LONG_NAME = "herefordshiregardensupplies"
SHOP, FRIEND = "Greenspade <orders@greenspade.example>", "Ines Varga <ines@gmail.com>"


def mail(sender, text, result="pass", server="mx.home.example", fields="", subject="Hello"):
    domain = sender.rpartition("@")[2].strip(">")
    checks = f"Authentication-Results: {server}; dmarc={result} header.from={domain}\n"
    head = f"{checks if result else ''}From: {sender}\nTo: me@home.example\nSubject: {subject}"
    return f"{head}\n{fields}\n{text}\n".encode()


def sent(to, fields=""):
    head = f"From: me@home.example\nTo: {to}\nMessage-ID: <mine@home.example>\n{fields}"
    return f"{head}Date: Mon, 2 Jun 2025 10:00:00 +0000\n\nA private matter.".encode()


@pytest.fixture(scope="module")
def trained(labelled):
    known = [mail(SHOP, RECEIPT.format(n=n)) for n in range(6)]
    known += [mail(FRIEND, f"{NOTE} See you at {n}.") for n in range(6)]
    return Classifier.train(labelled + known, [d.label for d in labelled] + ["ham"] * len(known))


@pytest.fixture
def junk(sample):
    """Return a function from a sender to a message whose wording is spam."""
    return lambda sender, **more: mail(sender, sample[1].text, subject=sample[1].subject, **more)


def verdict(model, message):
    return model.classify_one(message).verdict


def reasons(model, message):
    return model.classify_one(message).reasons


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


def test_a_rescued_sender_who_always_fails_is_no_impostor(model):
    model.learn(mail("desk@club.example", NOTE, "fail"), "ham")
    explanation = model.explain(mail("desk@club.example", f"{NOTE} Or Tuesday?", "fail"))
    assert explanation.verdict == "ham", explanation.summary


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


@pytest.mark.parametrize(
    ("message", "sentence"),
    [
        (mail(SHOP, RECEIPT, "fail"), "but fails authentication"),
        (mail(FRIEND, NOTE, "none"), "usually passes authentication"),
        (mail("a@greenspacle.example", RECEIPT), "looks like greenspade.example"),
        (mail("a@greensqade.example", NOTE), "looks like greenspade.example"),
        (mail("a@gr33nspade.example", NOTE), "looks like greenspade.example"),
        (mail("a@greenspade-billing.example", NOTE), "looks like greenspade.example"),
        (mail("a@greenspade.example.far.example", NOTE), "looks like greenspade.example"),
        (mail("Ines Varga <ines.varga1@gmail.com>", NOTE), "You know the name Ines Varga"),
        (mail("Greenspade Billing <a@far.example>", NOTE), "You know the name Greenspade"),
        (
            mail("a@far.example", LINK, fields="Content-Type: text/html\n"),
            "reads www.bank.com leads to evil.example",
        ),
        (
            mail(FRIEND, "MZ", fields="Content-Type: application/x; name=bill.pdf.exe\n"),
            "bill.pdf.exe is a program",
        ),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)  # fmt: skip
def test_impersonations_and_lures_are_not_ham(trained, message, sentence):
    explanation = trained.explain(message)
    assert explanation.verdict != "ham"
    assert sentence in " ".join(explanation.summary)


@pytest.mark.parametrize(
    "message",
    [
        mail(FRIEND, NOTE),
        mail(FRIEND, NOTE, "temperror"),
        mail(FRIEND, NOTE, fields="Authentication-Results: mx.home.example; dmarc=fail\n"),
        mail("Greenspade <news@mail.greenspade.example>", RECEIPT),
    ],
)
def test_known_senders_ordinary_mail_stays_ham(trained, message):
    assert verdict(trained, message) == "ham"


@pytest.mark.parametrize(
    ("sender", "result", "fields", "expected"),
    [
        ("news@evil.example", "pass", "List-Unsubscribe: <https://evil.example/u>\n", []),
        ("news@evil.example", "none", "List-Unsubscribe: <https://evil.example/u>\n", [DECEPTIVE]),
        ("news@far.example", "pass", "List-Unsubscribe: <https://far.example/u>\n", [DECEPTIVE]),
        ("news@evil.example", "pass", "", [DECEPTIVE]),
    ],
)
def test_a_newsletter_may_count_clicks_on_its_own_domain(trained, sender, result, fields, expected):
    message = mail(sender, LINK, result, fields=f"{fields}Content-Type: text/html\n")
    assert reasons(trained, message) == expected


def test_a_pass_from_an_unknown_server_gains_nothing(trained):
    sender = "Greenspade <new@greenspade.example>"
    forged, bare = (mail(sender, PRIZE, result, "mx.far.example") for result in ("pass", None))
    assert trained.classify_one(forged).scores == trained.classify_one(bare).scores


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


@pytest.fixture(scope="module")
def shopper(labelled):
    domains = "python.org", "amazon.com", "shop.de", "stack.com", f"{LONG_NAME}.example"
    known = [mail(f"a@{domain}", RECEIPT.format(n=n)) for domain in domains for n in range(3)]
    return Classifier.train(labelled + known, [d.label for d in labelled] + ["ham"] * len(known))


@pytest.mark.parametrize(
    "domain", ["pythonanywhere.com", "amazonses.com", "bike-shop.de", "slack.com"]
)
def test_a_popular_domain_or_a_shared_word_is_no_likeness(shopper, domain):
    assert reasons(shopper, mail(f"a@{domain}", NOTE)) == []


def test_a_long_domain_misspelt_is_found_and_named_whole(shopper):
    explanation = shopper.explain(mail(f"a@{LONG_NAME[:-1]}x.example", NOTE))
    assert f"looks like {LONG_NAME}.example" in " ".join(explanation.summary)


@pytest.mark.parametrize("result", [None, "pass"])
def test_a_correspondent_must_come_through_the_sites_check(trained, result):
    assert reasons(trained, mail(FRIEND, NOTE, result, "mx.far.example")) == ["forged"]


def test_so_must_one_whose_provider_signs_for_them(labelled):
    field = b"Authentication-Results: mx.home.example; dkim=pass header.d=provider.example\n"
    signed, unsigned = "Bo <bo@signed.example>", "Cy <cy@unsigned.example>"
    kept = [field + mail(signed, f"{NOTE} {n}", None) for n in range(12)]
    kept += [mail(unsigned, f"{NOTE} {n}", None) for n in range(6)]
    model = Classifier.train(labelled + kept, [d.label for d in labelled] + ["ham"] * len(kept))
    asked = field + mail(signed, NOTE, None), mail(signed, NOTE, None), mail(unsigned, NOTE, None)
    assert [row.reasons for row in model.classify(asked)] == [[], ["forged"], []]


def test_microsofts_own_verdict_counts(trained):
    field = b"Authentication-Results: spf=none smtp.mailfrom=x.example; compauth=fail reason=001\n"
    assert "forged" in reasons(trained, field + mail("a@far.example", NOTE, None))


@pytest.mark.parametrize(
    "service", ["simplelogin.co", "privaterelay.appleid.com", "mozmail.com", "duck.com"]
)
def test_an_alias_service_is_not_one_sender(model, service):
    model.learn([mail(f"shop{n}@{service}", RECEIPT.format(n=n)) for n in range(8)], "ham")
    lure = mail(f"new@{service}", LINK, fields="Content-Type: text/html\n")
    assert reasons(model, lure) == ["deceptive-link"]


def test_a_popular_domain_counts_only_where_it_vouches_and_an_unlisted_one_junks_nothing():
    starter = Classifier.load("starter")
    popular, unchecked, unlisted = starter.classify(
        mail(f"Orders <orders@{domain}>", RECEIPT, result)
        for domain, result in (("ikea.com", "pass"), ("ikea.com", None), ("gr-spade.org", "pass"))
    )
    assert popular.scores["spam"] < unchecked.scores["spam"] / 10
    assert unlisted.verdict == "ham"


def test_a_friend_may_come_through_the_usual_forwarder_but_no_other(labelled):
    def forwarded(sender, text, way="alumni.example"):
        domain = sender.rpartition("@")[2].strip(">")
        results = f"dkim=fail header.d={domain}; arc=pass; spf=pass smtp.mailfrom={way}"
        head = f"Authentication-Results: mx.home.example; {results}; dmarc=fail\n"
        return f"{head}ARC-Seal: i=1; d={way}\n".encode() + mail(sender, text, None)

    kept = [mail(FRIEND, f"{NOTE} {n}") for n in range(9)]
    kept += [forwarded(f"old{n}@far.example", f"{NOTE} {n}") for n in range(4)]
    model = Classifier.train(labelled + kept, [d.label for d in labelled] + ["ham"] * len(kept))
    assert verdict(model, forwarded(FRIEND, NOTE)) == "ham"
    assert reasons(model, forwarded(FRIEND, NOTE, "other.example")) == ["forged"]


def test_a_rule_that_could_have_no_effect_is_refused(cli, labelled, tmp_path):
    missing = cli("senders", "block", "a.example", "--model", tmp_path / "none.dwv", check=False)
    assert missing.returncode and not (tmp_path / "none.dwv").exists()
    labels = ["Receipts" if document.label == "spam" else "ham" for document in labelled]
    with pytest.raises(InputError, match="spam"):
        Classifier.train(labelled, labels, base="none").senders.block("a.example")
