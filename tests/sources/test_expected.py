"""The faults in ../shared/faults, each with the command that showed it and the right result."""

import json
import shlex

import pytest


def result_of(row, in_process, directory, model):
    for command in row["command"].split(" && "):
        arguments = [model if word == "$MODEL" else word for word in shlex.split(command)[1:]]
        output = in_process(*arguments, cwd=directory).stdout
    return [json.loads(line) for line in output.splitlines()]


def holds(name, wanted, rows):
    text = "\n".join(row.get("text", "") for row in rows)
    verdicts = [row.get("verdict") for row in rows]
    return {
        "count": lambda: len(rows) == wanted,
        "text_contains": lambda: all(part in text for part in wanted),
        "text_lacks": lambda: not any(part in text for part in wanted),
        "subject": lambda: wanted in [row.get("subject") for row in rows],
        "labels": lambda: sorted(row["label"] for row in rows) == sorted(wanted),
        "spam_at_least": lambda: verdicts.count("spam") >= wanted,
        "verdict_not": lambda: wanted not in verdicts,
    }[name]()


@pytest.mark.slow
def test_every_must_gives_its_result(shared, in_process, tmp_path):
    lines = (shared / "faults/expected.jsonl").read_text().splitlines()
    musts = [row for row in map(json.loads, lines) if row["level"] == "must"]
    wrong = []
    for row in musts:
        rows = result_of(row, in_process, shared / "faults", tmp_path / f"{row['file']}.dwv")
        wrong += [(row["file"], *x) for x in row["expected"].items() if not holds(*x, rows)]
    assert musts
    assert wrong == []
