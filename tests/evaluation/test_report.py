import os
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.image import imread

from textdwv import InputError
from textdwv.evaluation import evaluate

HOSTILE = '"></p></title><script>document.title="run"</script><img src=x onerror=f()>$\\frac{$'


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def evaluation(texts, message):
    """The first message has the wrong label."""
    bodies, labels = texts(80, (HOSTILE, "spam"))
    mail = [message(f"{text} {n}", subject=f"Note {n}") for n, text in enumerate(bodies)]
    mail[0] = message(f"{HOSTILE} \u202e {bodies[0]}", subject=HOSTILE)
    labels[0] = "spam"
    return evaluate(mail, labels, folds=2, compare=True, resampler="bagging", base="none")


def test_a_wrong_label_is_the_worst_mistake_and_its_neighbours_show_it(evaluation):
    worst = evaluation.mistakes()[0]
    assert (worst.example.label, worst.label) == ("spam", HOSTILE)
    assert [other.label for other, _ in worst.neighbours] == [HOSTILE] * 3
    assert all(0.1 < distance < 1 for _, distance in worst.neighbours)


def test_the_learning_curve_ends_at_the_whole_training_set(evaluation):
    points = evaluation.learning_curve()
    assert [point.trained for point in points] == sorted({point.trained for point in points})
    assert points[-1] == (40, 80, evaluation.accuracy) and points[0].accuracy < points[-1].accuracy


def test_an_online_report_follows_the_run(mailboxes, tmp_path):
    found = evaluate(mailboxes, online=True)
    assert sum(point.tested for point in found.learning_curve()) == 60
    found.write_report(tmp_path / "report.html")
    assert "Classified, then learned, 60" in (tmp_path / "report.html").read_text()


def test_many_labels_list_their_confusions(tmp_path):
    rng = np.random.default_rng(0)
    evaluate(rng.normal(size=(120, 2)), np.arange(120) % 40).write_report(tmp_path / "r.html")
    assert "Commonest confusions" in (tmp_path / "r.html").read_text()


def test_the_report_is_private_and_replaces_nothing_but_a_page(evaluation, tmp_path):
    page, mailbox = tmp_path / "report.html", tmp_path / "inbox"
    for path in (page, mailbox):
        path.write_text("old")
        path.chmod(0o644)
    evaluation.write_report(page)
    assert page.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="ends in"):
        evaluation.write_report(mailbox)
    (link := tmp_path / "link.html").symlink_to(mailbox)
    with pytest.raises(InputError, match="ends in"):
        evaluation.write_report(link)
    assert mailbox.read_text() == "old" and set(tmp_path.iterdir()) == {page, mailbox, link}


def test_chromium_draws_the_page_and_mail_stays_text(evaluation, program, tmp_path):
    evaluation.write_report(tmp_path / "report.html")
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update", "--enable-logging=stderr",
        f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1280,1400", "--dump-dom",
        f"--screenshot={tmp_path / 'page.png'}", *["--no-sandbox"] * (os.geteuid() == 0),
    ]  # fmt: skip
    command = [program("chromium"), *flags, (tmp_path / "report.html").as_uri()]
    run = subprocess.run(command, capture_output=True, text=True, check=True, timeout=90)
    page = Page(run.stdout)
    assert "Content Security Policy" not in run.stderr
    assert page.text.count(HOSTILE) > 5 and "\u202e" not in page.text
    assert "script" not in dict(page.tags)
    links = [
        value for _, of_tag in page.tags for key, value in of_tag.items() if key in ("src", "href")
    ]
    assert len(links) == 3 and all(link.startswith("data:image/svg+xml") for link in links)
    assert any("default-src 'none'" in of_tag.get("content", "") for _, of_tag in page.tags)
    pixels = (imread(tmp_path / "page.png")[:, :, :3] * 255).round()
    for colour in ("1f5fa8", "9cc3ea"):  # A plot's line, and the style sheet's deepest blue.
        assert (pixels == list(bytes.fromhex(colour))).all(axis=2).sum() > 50
