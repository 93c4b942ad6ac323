"""What Chromium shows is never dropped.

Each generated page is drawn twice: as it is, and with other digits in every word that we drop.
Digits are all of one width, so the two pictures differ only if a dropped word can be seen.
"""

import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest

from textdwv.text.html import read_html

pytestmark = pytest.mark.slow

WIDTH, HEIGHT, COLUMNS, PAGES = 240, 200, 12, 240
COLOURS = ["white", "#fff", "fff", "black", "#000", "navy", "transparent", "rgba(0,0,0,0)", "bogus"]
COLOURS += ["rgb(255,255,255)", "rgba(255,255,255,.5)", "inherit", "var(--x,red)", "rgb(255,255)"]
SIZES = [
    "0",
    "0px",
    "1px",
    "-1px",
    "1",
    "1%",
    ".05em",
    "2vw",
    "2.5vh",
    "1pc",
    "2ch",
    "0foo",
    "14px",
]
SIZES += ["100%", "20em", "inherit", "larger", "calc(1px + 1em)", "1 px", "initial"]
VALUES = {
    "display": ["none"] * 4 + ["block", "inline", "contents", "none x", "\xa0none", "revert"],
    "visibility": ["hidden", "hidden", "visible", "collapse", "hidden hidden"],
    "opacity": ["0", "0", "1", "0px", "5%", "50%"],
    "font-size": SIZES,
    "font": ["0/0 a", "0", "1px serif", "0 inherit", "14px/0 serif", "menu"],
    "color": COLOURS,
    "background": [*COLOURS, "none", "linear-gradient(red,red)"],
    "background-color": COLOURS,
}
HIDING = ["display:none", "font-size:0", "color:#fff", "visibility:hidden", "background:#000"]
ODD = [
    *("position:absolute;left:-9999px", "margin-left:9999px", "text-indent:-999px", "float:left"),
    *("height:0", "max-height:0;overflow:hidden", "padding:9px", "margin-top:-18px", "zoom:9"),
    *("text-shadow:0 0 red", "-webkit-text-fill-color:red", "filter:invert(1)", "all:unset"),
    *("animation:show 99s", "x:'a;display:none;'", "x:(;display:none;)", "dis\\70lay:block"),
    *("dis/**/play:none", "x:url(a;display:none;)", "x:{;display:none;}", "transform:scale(9)"),
]
TAGS = ["div"] * 4 + ["span", "span", "p", "b", "a href=x", "h1", "button", "font", "font size=4"]
TAGS += ["table", "table", "mark", "pre", "title", "center", "svg"]
ATTRIBUTES = ["class=a", "class=b", "class='a b'", "class=A", "id=i"] * 2
ATTRIBUTES += ["hidden", "hidden=until-found", "color=white", "bgcolor=black", "bgcolor=fff"]
SELECTORS = [".a", ".b", "#i", "div", "span", "*", "p.a", ".a.b", "div .a", ".a>.b", "body .b"] * 2
SELECTORS += [".a:hover", "[class]", ".a+*", ":not(.a)", ".a,:bogus", ".a::first-line", "div/**/.a"]
SELECTORS += ["x;.a", "} .a", ".a,", ":is(p,.b)", ".1"]
FRAMES = ["%s"] * 8 + ["@media print{%s}", "@media screen{%s}", "@media(min-width:1px){%s}"]
FRAMES += ["@supports(color:red){%s}", "@layer x{%s}", "div{%s}", "<!-- %s -->", "/*%s", "@x{%s}"]
KEYFRAMES = "<style>@keyframes show{from,to{opacity:1;color:red;visibility:visible}}</style>"


def declarations(rng):
    def one():
        if (draw := rng.random()) < 0.45:
            return rng.choice(HIDING if draw < 0.35 else ODD)
        name = rng.choice(list(VALUES))
        return f"{name}:{rng.choice(VALUES[name])}"

    return ";".join(one() + "!important" * (rng.random() < 0.15) for _ in range(rng.randint(1, 2)))


def element(rng, words, depth):
    tag = rng.choice(TAGS)
    start = f"{tag} {rng.choice(ATTRIBUTES) if rng.random() < 0.7 else ''}"
    start += f' style="{declarations(rng)}"' if rng.random() < 0.55 else ""
    inner = [element(rng, words, depth - 1) for _ in range(rng.randint(1, 2) if depth else 0)]
    inner.insert(rng.randint(0, len(inner)), f" {next(words)} ")
    opening = {"table": "<tr><td>", "svg": "<text y=20>"}.get(tag, "")
    return f"<{start}>{opening}{''.join(inner)}</{tag.split()[0]}>"


def page(rng):
    html = rng.choice(["", "<!doctype html>"]) + "<meta charset=utf-8>" + KEYFRAMES
    for _ in range(rng.randint(0, 3)):
        rule = rng.choice(FRAMES) % f"{rng.choice(SELECTORS)}{{{declarations(rng)}}}"
        html += f"<style {rng.choice([''] * 6 + ['media=print', 'type=x'])}>{rule}</style>"
    return html + element(rng, iter(range(70100, 70200)), 2)


def with_dropped_words_changed(html):
    kept = read_html(html)[0]
    return re.sub(r"701\d\d", lambda word: word[0] if word[0] in kept else "48848", html)


def pictures(pages, folder):
    """Draw the pages in a grid of frames, and return each one's pixels."""
    from PIL import Image

    folder.mkdir()
    grid = "<body style='margin:0'>"
    for n, html in enumerate(pages):
        (folder / f"{n}.html").write_text(html, encoding="utf-8")
        place = f"left:{n % COLUMNS * WIDTH}px;top:{n // COLUMNS * HEIGHT}px"
        grid += f"<iframe src={n}.html style='position:absolute;border:0;{place}'"
        grid += f" width={WIDTH} height={HEIGHT} scrolling=no></iframe>"
    (folder / "grid.html").write_text(grid)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync hide-scrollbars"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    size = f"{COLUMNS * WIDTH},{(len(pages) // COLUMNS + 2) * HEIGHT}"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--window-size={size}"]
    command += [f"--user-data-dir={folder}/profile", f"--screenshot={folder}/grid.png"]
    command.append((folder / "grid.html").as_uri())
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    pixels = np.asarray(Image.open(folder / "grid.png").convert("RGB"), np.int16)
    corners = [(n // COLUMNS * HEIGHT, n % COLUMNS * WIDTH) for n in range(len(pages))]
    return [pixels[y : y + HEIGHT, x : x + WIDTH] for y, x in corners]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_what_chromium_shows_is_never_dropped(tmp_path):
    rng = random.Random(int(os.environ.get("CHROMIUM_SEED", 0)))
    pairs = [("<p style='font-size:5px'>70100", "<p style='font-size:5px'>48848")]  # Must differ.
    while len(pairs) < PAGES:
        html = page(rng)
        if (changed := with_dropped_words_changed(html)) != html:
            pairs.append((html, changed))
    before, after = (pictures([pair[n] for pair in pairs], tmp_path / str(n)) for n in (0, 1))
    differing = [
        pair
        for pair, one, other in zip(pairs, before, after, strict=True)
        if (abs(one - other).max(axis=2) > 60).sum() > 8
    ]
    assert differing == pairs[:1], "\n\n".join(changed for _, changed in differing[1:])
