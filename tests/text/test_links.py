import pytest

from textdwv.text.limits import MAX_LINKS
from textdwv.text.parse import parse
from textdwv.text.records import pack, unpack

HTML = "Content-Type: text/html; charset=utf-8\n\n"
CASES = {
    "\nSee http://A.example/x, (https://a.example) or http://b.example.": [
        ("a.example", ""),
        ("b.example", ""),
    ],
    HTML + "<a href='https://x.example/'>https://<b>bank.example</b>/login</a>": [
        ("x.example", "bank.example")
    ],
    HTML + "<a href='http://x.example'>Bаnk.com</a>": [("x.example", "bank.com")],
    HTML + "<a href='http://x.example'>report.pdf</a>": [("x.example", "")],
    HTML + "<a href='http://x.example'>Mr. Lee, 1.5</a>": [("x.example", "")],
    HTML + "<a href=' HTTP:\\\\bank.example:1@%78.exam\nple:8\\@a'>go</a>": [("x.example", "")],
    HTML + "<a href=//x.example><img src=a></a>": [("x.example", "")],
    HTML + "<form action=https://x.example></form>": [("x.example", "")],
    HTML + "<a href=mailto:a@x.example>a</a><a href=/here>b</a>": [],
    HTML + "<a href=//x.example></a><p hidden><a href=//y.example>y</a>": [("y.example", "")],
    HTML + "<a href=//x.example style='font-size:0'>x</a>": [("x.example", "")],
}


@pytest.mark.parametrize("message", CASES)
def test_links(message):
    document = parse(f"Subject: Hi\n{message}".encode())
    assert list(document.links) == CASES[message]
    assert unpack("1", pack(document)).links == document.links


def test_decoys_do_not_push_out_a_misleading_link():
    decoys = "".join(f"<a href=//{n}.example>a</a>" for n in range(500))
    links = parse(f"{HTML}{decoys}<a href=//x.example>www.bank.example</a>".encode()).links
    assert len(links) == MAX_LINKS and ("x.example", "www.bank.example") in links
