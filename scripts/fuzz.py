"""Fuzz the parsers for crashes and slow inputs: python scripts/fuzz.py [--seconds N] [TARGET...]

Half of the inputs are samples with random damage. The others repeat short pieces of a sample until
they near 1 MB, which is how time that grows faster than the input shows. Findings are saved.
"""

import argparse
import contextlib
import io
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from textdwv import read
from textdwv.delivery.spamd import Refusal, read_head, read_request
from textdwv.delivery.stamp import Stamp
from textdwv.errors import TextdwvError
from textdwv.senders.addresses import addresses
from textdwv.text.parse import parse
from textdwv.text.records import pack, unpack
from textdwv.vectors.view import Passages
from textdwv.vectors.views import VIEWS

MAX_BYTES = 999_000
MAX_SECONDS = 1.0

HEADERS = b"""Authentication-Results: mx.example; spf=pass (a (b)) smtp.mailfrom="a b"@a.example;
 dkim=fail header.d=a.example
Received: from a (a.example [192.0.2.1]) by mx for <bo@b.example>; 1 Jan 2024 10:00 +0000
From: =?utf-8?q?Zo=C3=AB?= =?gb2312?b?xOO6ww==?= "A, \\"B" (c) <zoe@a.example>\r
To: Us: a@b.example, <c@d.example>;
Reply-To: x@y.example
List-Id: <list.example>
In-Reply-To: <1@a.example>
Subject: [SPAM 1.0] ***Junk*** \xd0\xb0b \xef\xb8\x8f e\xcc\x81 \xe9
Content-Type: text/plain; charset="utf-8"; format=flowed; delsp=yes

> soft \n> break http://a@b.example/c \xe2\x80\x8b \xef\xb7\xba
"""
MULTIPART = b"""Content-Type: multipart/mixed; boundary="a"

--a
Content-Type: multipart/alternative; boundary=b

--b
Content-Transfer-Encoding: base64

aGVsbG8=
--b
Content-Type: text/html
Content-Transfer-Encoding: quoted-printable

<p>caf=C3=A9= \n</p>
--b
Content-Type: text/calendar

SUMMARY;A=b:c\\n
 d
--b--
--a
Content-Type: message/rfc822

Subject: =?utf-8?q?a?=

x
--a
Content-Type: application/pkcs7-mime; name="=? a"
Content-Disposition: attachment; filename*0*=utf-8''%C3; filename*1=a.htm
Content-Transfer-Encoding: base64

MIAGCSqGSIb3DQEHAqCAMIACAQExADCABgkqhkiG9w0BBwGggCSABAFh
--a--
"""
PAGE = b"""Content-Type: text/html

<style>/* a */@import "b";@media screen{p.a,#b>i,div div b{color:rgb(9,9,9);font:0/0 a!important}}
*{display:none}[c]:not(.a){background:url(a/b)}</style><body bgcolor=red text=red><div><span>
<table><td><p class="a b" id=b style="opacity:0;left:-999em;color:#fff"><font color=white size=1>x
<a href="http://a%41.example/">www.b.com<img></a></font></p></td></table><b hidden>&amp;</b></span>
<i style="font-size:0;visibility:hidden">y</i></div><!-- c --><svg><template shadowrootmode=open>z
"""
MBOX = b"""From a@b.example Mon Jan  1 10:00:00 2024
Subject: a
Content-Length: 9
X-Gmail-Labels: Inbox,"a,b"
Status: RO

>From me

From b Mon Jan  1 10:00:00 2024\r
X-Mozilla-Status: 0001
From: b

b
"""
CSV = b'\xef\xbb\xbfid,text,label\r\n1,"a, ""b""\nc",spam\n2,f\xc3\xbcr;\td,ham\n3,\xe9,"[1]"\n'
JSONL = b'{"text": "a\\u00e9\\n", "label": ["b", 1.0], "c": {"d": null}}\n{"text": "e"}\n'
SPAMD = b"PROCESS SPAMC/1.5\r\nUser: a\r\n\r\nFrom a\nX-Spam-Flag: YES\n b\nSubject: c\r\n\r\nd\n"


def message(data: bytes) -> None:
    document = parse(data)
    if "failed with" in (document.error or ""):
        raise RuntimeError(document.error)
    addresses(document.headers)
    batch = Passages([document])
    for name in ("words", "headers", "signs"):
        VIEWS[name].frequencies(batch)
    if len(data) < 10_000:
        unpack(document.id, pack(document))


def file(name: str) -> Callable[[bytes], None]:
    def target(data: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
            (path := Path(folder, name)).write_bytes(data)
            with contextlib.suppress(TextdwvError):
                list(read(path))

    return target


def spamd(data: bytes) -> None:
    with contextlib.suppress(Refusal):
        if request := read_request(read_head(data), bytearray(data), True):
            Stamp("ham", 0.0).onto(request.message())


TARGETS: dict[str, tuple[Callable[[bytes], None], bytes]] = {
    "headers": (message, HEADERS),
    "multipart": (message, MULTIPART),
    "css": (message, PAGE),
    "mbox": (file("a.mbox"), MBOX),
    "csv": (file("a.csv"), CSV),
    "jsonl": (file("a.jsonl"), JSONL),
    "spamd": (spamd, SPAMD),
}


class Finding(NamedTuple):
    fault: str
    data: bytes


def damaged(rng: random.Random, sample: bytes) -> bytes:
    data = bytearray(sample)
    for _ in range(rng.randint(1, 8)):
        at, source = rng.randrange(len(data) + 1), rng.randrange(len(sample))
        copied = sample[source : source + rng.randrange(40)]
        data[at : at + rng.randrange(8)] = rng.choice([copied, rng.randbytes(2), b""])
    return bytes(data)


def pumped(rng: random.Random, sample: bytes, most_bytes: int) -> bytes:
    """Repeat a few pieces where they stand. Some repeats are numbered, so that no two are alike."""
    places = sorted((rng.randrange(len(sample)) for _ in range(rng.randint(1, 3))), reverse=True)
    room = (most_bytes // rng.choice([1, 1, 10, 30]) - len(sample)) // len(places)
    for at in places:
        piece = sample[at : at + rng.choice([1, 2, 3, 5, 8, 13, 21, 34, 55])]
        if rng.random() < 0.3:
            cut, count = rng.randrange(len(piece)), room // (len(piece) + 6)
            run = b"".join([b"%b%d%b" % (piece[:cut], n, piece[cut:]) for n in range(count)])
        else:
            run = piece * (room // len(piece))
        sample = sample[:at] + run + sample[at:]
    return sample


def inputs(name: str, seed: int, most_bytes: int = MAX_BYTES) -> Iterator[bytes]:
    rng, sample = random.Random(seed), TARGETS[name][1]
    while True:
        yield damaged(rng, sample)
        yield pumped(rng, rng.choice([sample, damaged(rng, sample)]), most_bytes)


def examine(name: str, data: bytes) -> Finding | None:
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 3 * MAX_SECONDS)
    try:
        TARGETS[name][0](data)
    except KeyboardInterrupt:  # Which no parser catches, so the timer raises it.
        if signal.getitimer(signal.ITIMER_PROF)[0]:
            raise
    except Exception as error:
        return Finding(repr(error)[:200], data)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    return Finding(f"{seconds:.1f} s", data) if seconds > MAX_SECONDS else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=30, help="of CPU time for each target")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    found = 0
    for name in arguments.targets or TARGETS:
        TARGETS[name][0](TARGETS[name][1])  # Imports are not to be timed.
        end = time.process_time() + arguments.seconds
        for count, data in enumerate(inputs(name, arguments.seed), 1):
            if finding := examine(name, data):
                found += 1
                with tempfile.NamedTemporaryFile(prefix=f"fuzz-{name}-", delete=False) as saved:
                    saved.write(finding.data)
                print(f"{saved.name}: {finding.fault}", flush=True)
            if time.process_time() > end:
                print(f"{name}: {count} inputs", flush=True)
                break
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
