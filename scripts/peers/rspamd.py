"""Rspamd's Bayes classifier with a private Redis. It is silent below 200 examples of each label."""

import json
import os
import pwd
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import Usage, call

from peers.programs import Program
from peers.samples import Sample
from peers.sockets import exchange, load, server


class Rspamd(Program):
    needs_mail = True

    @contextmanager
    def running(self) -> Iterator[None]:
        work, account = self.work, {}
        if os.geteuid() == 0:  # Rspamd refuses to work as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(work, nobody.pw_uid, nobody.pw_gid)
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        config = work / "rspamd.conf"
        config.write_bytes(Path(__file__).with_name(config.name).read_bytes())
        redis = ["redis-server", "--port", 0, "--unixsocket", work / "redis.sock", "--save", ""]
        rspamd = ["rspamd", "--no-fork", "--config", config]
        for name in ("WORK", "CONFDIR", "LOCAL_CONFDIR", "DBDIR", "RUNDIR"):
            rspamd.append(f"--var={name}={work}")

        # Its name server is a port of ours that never answers, so nothing leaves the machine.
        with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.socket() as tcp:
            udp.bind(("127.0.0.1", 0))
            tcp.bind(udp.getsockname())
            rspamd.append(f"--var=RESOLVER=127.0.0.1:{udp.getsockname()[1]}")
            with (
                server(redis, work / "redis.sock", cwd=work, **account),
                server(rspamd, work / "scan.sock", cwd=work, **account),
            ):
                self._post("scan", "ping", b"")  # This waits until a worker is ready.
                yield

    def train(self, examples: Sample) -> Usage:
        def learn() -> None:
            for message, label in examples.pairs():
                self._post("learn", f"learn{label}", message)

        return Usage(call(learn).wall)

    def classify(self, test: Sample) -> Usage:
        usage, self._replies = load(
            lambda mail: self._post("scan", "checkv2", mail), test.documents
        )
        return usage

    def labels(self) -> list[str]:
        found = (json.loads(reply.decode(errors="replace"))["symbols"] for reply in self._replies)
        return ["spam" if "BAYES_SPAM" in symbols else "ham" for symbols in found]

    def _post(self, worker: str, path: str, body: bytes) -> bytes:
        """Only a server error is a failure: Rspamd also declines to learn copies and short mail."""
        head = f"POST /{path} HTTP/1.1\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        reply = exchange(self.work / f"{worker}.sock", head.encode() + body)
        if not reply.startswith((b"HTTP/1.1 2", b"HTTP/1.1 4")):
            raise SystemExit(f"Rspamd failed on /{path}: {reply[:300]!r}")
        return reply.partition(b"\r\n\r\n")[2]
