"""Measure commands and calls: wall time, processor time and peak memory."""

import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[object]

TEXTDWV = Path(sys.executable).with_name("textdwv")
# A child's peak memory starts at its parent's, so a small process does the starting.
_STARTER = """
import os, sys, time
start = time.perf_counter()
output = (os.POSIX_SPAWN_OPEN, 1, sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ, file_actions=[output])
_, status, used = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, sum(used[:2]), used.ru_maxrss)
"""


class Usage(NamedTuple):
    wall: float
    cpu: float | None = None
    megabytes: float | None = None  # Of the largest process.

    def __str__(self) -> str:
        scale, unit = (1, "s") if self.wall >= 0.1 else (1000, "ms")
        parts = [f"{self.wall * scale:.2f} {unit}"]
        parts += [f"{self.cpu * scale:.2f} {unit} CPU"] if self.cpu else []
        parts += [f"{self.megabytes:,.0f} MB"] if self.megabytes else []
        return ", ".join(parts)


def run(
    command: Command,
    work: Path,
    stdin: bytes = b"",
    ok: Sequence[int] = (0,),
    output: Path = Path(os.devnull),
) -> Usage:
    """Run a command in ``work``."""
    if not shutil.which(str(command[0])):
        raise SystemExit(f"{command[0]} is not installed.")
    starter = [sys.executable, "-S", "-c", _STARTER, str(output), *map(str, command)]
    done = subprocess.run(starter, cwd=work, input=stdin, capture_output=True, check=True)
    status, wall, cpu, kilobytes = map(float, done.stdout.split())
    if status not in ok:
        raise SystemExit(f"{' '.join(map(str, command))} failed: {done.stderr.decode()}")
    return Usage(wall, cpu, kilobytes / 1024)


def call(function: Callable[[], object]) -> Usage:
    """Time a call in this process."""
    before, start = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
    function()
    after = resource.getrusage(resource.RUSAGE_SELF)
    return Usage(time.perf_counter() - start, sum(after[:2]) - sum(before[:2]))


def median(usages: Sequence[Usage]) -> Usage:
    return sorted(usages, key=lambda usage: usage.wall)[len(usages) // 2]


def in_turns(rounds: int, *contenders: Callable[[], Usage]) -> list[Usage]:
    """Return each contender's median. Taking turns spreads a busy machine's noise evenly."""
    results = [[contender() for contender in contenders] for _ in range(rounds)]
    return [median(usages) for usages in zip(*results, strict=True)]
