import random
import re

import pytest

from textdwv.text.html import read_html


def words(html):
    return " ".join(read_html(html)[0].split())


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("wa<b>t</b><!-- x -->c<nonsense>h</div>es", "watches"),
        ("a<p>b</p>c<br>d<center>e</center>f<form>g</form>h", "a b c d e f g h"),
        ("<table><tr><td>a<td>b<div>c</div>d</table><ol><li>e<li>f</ol>", "a b c d e f"),
        ("<title>t</title><style>p{}</style><script>s</script>&lt;caf&eacute;", "<café"),
        ("<html><body>in</body></html> after", "in after"),
        ("<table><tr><td>" * 2000 + "deep", "deep"),
        ("via<span style='font-size:0'>xx</span>gra", "viagra"),
        ("via<div style='display:none'>xx</div>gra", "viagra"),
        ("buy<font color=white>x</font>now", "buy now"),
    ],
    ids=lambda value: value[:30],
)
def test_words(html, text):
    assert words(html) == text


@pytest.mark.parametrize(
    "html",
    [
        "<p hidden>X</p>",
        "<p style='position:absolute;left:-9999px'>X</p>",
        "<p style='text-indent:-100em'>X</p>",
        "<p style='max-height:0;overflow:hidden'>X</p>",
        "<div><template shadowrootmode=open>X</template></div>",
        "<p style='DISPLAY : None !important'><b style='display:block'>X</b></p>",
        "<p style='display:/**/none'>X</p>",
        "<p style='visibility:hidden'><b>X</b></p>",
        "<p style='font-size:1px'><b style='font-size:inherit;color:red'>X</b></p>",
        "<p style='font:0/0 a'>X</p>",
        "<p style='opacity:0'><b style='opacity:1'>X</b></p>",
        "<style>div .k { display: none }</style><div><p class=k>X</div>",
        "<style>#a { display: none } .b { display: block }</style><p id=a class=b>X</p>",
        "<p style='font-size:0vw'>X</p>",
        "<p style='color:transparent'>X</p>",
        "<p style='color:rgba(0, 0, 0, 0)'>X</p>",
        "<p style='color:rgb(255,255,255)'>X</p>",
        "<font color=FEFEFE><b>X</b></font>",
        "<table bgcolor=000084><tr><td><font color='#000080'>X</font></table>",
        "<style>.a, .B { display: none }</style><p class='c B'>X</p>",
        "<style>@media screen { p#a { color: #fff } }</style><p id=a>X</p>",
        "<style>.a { opacity: 0 } p .* { color: red }</style><p class=a>X</p>",
        "<style>.a { font-size: 0 }</style><p class=a style='color:red'>X</p>",
    ],
)
def test_hidden(html):
    assert read_html(html + "<div>seen</div>")[:2] == ("seen", "X")


@pytest.mark.parametrize(
    "html",
    [
        "<body bgcolor=black text=white>X",
        "<table bgcolor='#003366'><tr><td><font color=white>X</font></table>",
        "<table background=sky.png><tr><td><font color=white>X</font></table>",
        "<p style='background:linear-gradient(red, blue);color:#fff'>X</p>",
        "<p style='color:#999'>X</p>",
        "<style>.a { font-size: 14px }</style><div style='font-size:0'><p class=a>X</p></div>",
        "<font size=1>X</font>",
        "<span color=white>X</span>",
        "<font color=white><a href=x>X</a></font>",
        "<div style='font-size:0'><p style='font-size:14px'>X</p></div>",
        "<div style='visibility:hidden'><p style='visibility:visible'>X</p></div>",
        "<p style='height:0'>X</p>",
        "<p hidden style='display:block'>X</p>",
        "<p style='display:block!important;display:none'>X</p>",
        "<style media=print>p { display: none }</style><p>X</p>",
        *(f"<p style='font-size:{size}'>X</p>" for size in ("-1px", "2vw", "2vh", "1pc", "2ch")),
        "<p style='margin-left:-5px'>X</p>",
        "<style>.a { background: #111 }</style><p class=a style='color:white'>X</p>",
        "<style>.a td { background: #111 }</style><table class=a><td style='color:white'>X",
        "<style>@media (max-width: 600px) { .a { display: none } }</style><p class=a>X</p>",
        "<style>.b .a, .a:hover { display: none }</style><p class=a>X</p>",
        "<style>.a { display: none }</style><p class=a style='display:block'>X</p>",
    ],
)
def test_visible(html):
    assert words(html) == "X"


STYLES = ["display:none", "font-size:0", "color:#fff", "visibility:hidden", "background:#000", ""]
STYLES += ["font-size:9px", "color:red", "opacity:0", "left:-999em", "x:(;display:none;)"]


def test_no_word_is_lost_or_doubled():
    rng = random.Random(0)
    for _ in range(300):
        html = f"<style>{rng.choice(['.a', 'p b', '*', 'html'])}{{{rng.choice(STYLES)}}}</style>"
        for number in range(100, 112):
            tag = rng.choice(["div", "p", "b", "a", "table", "td", "/div", "/b", "body"])
            html += f"<{tag} class={rng.choice('ab')} style='{rng.choice(STYLES)}'> {number} "
        shown, hidden, _ = read_html(html)
        assert sorted(map(int, re.findall(r"\d+", f"{shown} {hidden}"))) == [*range(100, 112)], html


@pytest.mark.parametrize(
    "padding",
    ["<span>" * 99_000 + "</p>" * 198_000, f"<p><b style='{'x' * 10**5}'>" + "<p> " * 5000],
    ids=["many tags", "copied tags"],
)
def test_a_page_too_large_to_build_is_read(padding):
    assert words(f"one<style>p{{}}</style>{padding}<p>t<b>wo") == "one two"
