"""Measure ``serve`` under load: python scripts/serving.py DIR [http] [users] [stalls]

DIR holds the public corpora. The servers of one table take turns, and each figure is a median.
It reads /proc, so it needs Linux. The output is the figures of docs/http.md and docs/delivery.md.
"""

import argparse
import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from halves import print_table, source
from peers.samples import Sample
from peers.sockets import exchange, load
from timing import TEXTDWV, Usage, call, in_turns, run

from textdwv.delivery.serving import SMALL_BYTES

REQUESTS = 3000
LESSONS = 5  # Of each user.
MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"
HTML = b"Content-Type: text/html\n\n"
# Each is cut to the most that the server judges on its loop.
AWKWARD = {
    "Broken encoded words": MULTIPART + b"--b\nContent-Type: text/plain; name=" + b"=? " * 30_000,
    "Unmatched tags": HTML + b"<span>" * 4500 + b"</p>" * 10_000,
    "Nested tags": HTML + b"<div><b>" * 9000,
    "Empty parts": MULTIPART + b"--b\n\n" * 14_000,
    "Style rules": HTML + b"<style>" + b"p a{color:red}" * 2300 + b"</style>" + b"<p><a>x" * 5000,
    "Links": HTML + b"".join(b"<a href=//%d.a.example>b.example</a>" % n for n in range(2000)),
    "Addresses": b"From: " + b"(a@b," * 14_000,
    "Header fields": b"Received: a\n" * 6000,
    "Combining marks": b"Subject: a\n\na" + "\u0301\u0316".encode() * 17_000,
}


class Server:
    def __init__(self, pid: int, socket: Path, port: int) -> None:
        self._proc, self._socket, self._port = Path(f"/proc/{pid}"), socket, port
        self._client = threading.local()

    def spamd(self, request: bytes) -> bytes:
        if not (reply := exchange(self._socket, request)).startswith(b"SPAMD/1.1 0"):
            raise SystemExit(f"serve refused a request: {reply!r}")
        return reply

    def http(self, body: bytes, keep_alive: bool) -> bytes:
        if not keep_alive or not hasattr(self._client, "connection"):
            self._client.connection = HTTPConnection("127.0.0.1", self._port)
        self._client.connection.request("POST", "/classify", body)
        response = self._client.connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"serve refused a request: {response.read()!r}")
        return response.read()

    def under_load(self, ask: Callable[[bytes], bytes], requests: Sequence[bytes]) -> Usage:
        before, wall = self._cpu(), load(ask, requests)[0].wall
        peak = re.findall(r"VmHWM:\s*(\d+)", (self._proc / "status").read_text())[0]
        return Usage(wall, self._cpu() - before, int(peak) / 1024)

    def _cpu(self) -> float:
        ticks = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def serving(model: Path, *options: object) -> Iterator[Server]:
    with TemporaryDirectory() as folder:
        socket, log = Path(folder, "socket"), Path(folder, "log")
        command = [TEXTDWV, "serve", "--model", model, "--socket", socket, "--http", 0, *options]
        with log.open("w") as file, subprocess.Popen([*map(str, command)], stderr=file) as child:
            try:
                while not (port := re.search(r"http://.*:(\d+)", log.read_text())):
                    if child.poll() is not None:
                        raise SystemExit(log.read_text())
                    time.sleep(0.05)
                yield Server(child.pid, socket, int(port[1]))
            finally:
                child.terminate()


def trained(corpus: Path, work: Path) -> Path:
    if not (model := work / f"{corpus.name}.dwv").exists():
        run([TEXTDWV, "train", source(corpus, "train"), "--model", model], work)
    return model


def request(message: bytes, user: int = 0, lesson: str = "") -> bytes:
    tell = f"TELL SPAMC/1.5\r\nSet: local\r\nMessage-class: {lesson}"
    head = f"{tell if lesson else 'CHECK SPAMC/1.5'}\r\nUser: user{user}@example.org"
    return f"{head}\r\nContent-length: {len(message)}\r\n\r\n".encode() + message


def rate(usage: Usage) -> list[str]:
    return [f"{REQUESTS / usage.wall:,.0f}", f"{(usage.cpu or 0) / REQUESTS * 1000:.2f} ms"]


def http(corpora: Path, work: Path, options: argparse.Namespace) -> None:
    rows = []
    for corpus in ("sms", "banking77"):
        texts = list(islice(cycle(Sample(corpora / corpus, "test").documents), REQUESTS))
        bodies = [json.dumps({"texts": [text.decode()]}).encode() for text in texts]
        with serving(trained(corpora / corpus, work)) as server:
            ways: dict[str, tuple[Callable[[bytes], bytes], list[bytes]]] = {
                "HTTP, keep-alive": (partial(server.http, keep_alive=True), bodies),
                "HTTP, a connection each": (partial(server.http, keep_alive=False), bodies),
                "spamd": (server.spamd, [request(b"\n" + text) for text in texts]),
            }
            loads = [partial(server.under_load, *way) for way in ways.values()]
            usages = in_turns(options.rounds, *loads)
        rows += [[corpus, way, *rate(usage)] for way, usage in zip(ways, usages, strict=True)]
    print_table(["Corpus", "Protocol", "Texts a second", "Server's CPU for each"], rows)


def users(corpora: Path, work: Path, options: argparse.Namespace) -> None:
    """Users are taught from one half of the test mail, and then get the other half."""
    model, folder = trained(corpora / "spamassassin", work), work / "users"
    pairs = list(Sample(corpora / "spamassassin", "test").pairs())
    taught, asked = cycle(pairs[::2]), cycle(message for message, _ in pairs[1::2])
    lessons = [
        request(message, number // LESSONS, label)
        for number, (message, label) in enumerate(islice(taught, options.users * LESSONS))
    ]
    requests = [request(next(asked), number % options.users) for number in range(REQUESTS)]
    with serving(model) as one, serving(model, "--models", folder, "--allow-tell") as each:
        teaching = each.under_load(each.spamd, lessons)
        loads = [partial(server.under_load, server.spamd, requests) for server in (one, each)]
        usages = in_turns(options.rounds, *loads)
        last = [measure() for measure in loads]
    rows = (
        [name, *rate(usage), f"{end.megabytes:,.0f} MB"]
        for name, usage, end in zip(["One", f"{options.users:,}"], usages, last, strict=True)
    )
    print_table(["Models", "Messages a second", "Server's CPU for each", "Peak memory"], rows)
    size = sum(file.stat().st_size for file in folder.iterdir()) / options.users
    print(f"\nA user with {LESSONS} lessons takes {size / 1024:.0f} KB on disk.")
    print(f"The server took {len(lessons) / teaching.wall:,.0f} lessons a second.")


def stalls(corpora: Path, work: Path, options: argparse.Namespace) -> None:
    with serving(trained(corpora / "spamassassin", work)) as server:
        requests = [request(message[:SMALL_BYTES]) for message in AWKWARD.values()]
        asks = [partial(call, partial(server.spamd, data)) for data in requests]
        waits = (f"{usage.wall * 1000:.0f} ms" for usage in in_turns(options.rounds, *asks))
        print_table(
            [f"{SMALL_BYTES >> 10} KB of", "Holds the loop for"], zip(AWKWARD, waits, strict=True)
        )


def main() -> None:
    tables = {"http": http, "users": users, "stalls": stalls}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as work:
        for name in options.tables:
            tables[name](options.corpora.resolve(), Path(work), options)


if __name__ == "__main__":
    main()
