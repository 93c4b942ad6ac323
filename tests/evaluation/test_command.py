import csv
import json

import pytest


def test_json_lines_and_a_report_leave_the_model_alone(cli, mailboxes, tmp_path, monkeypatch):
    model = tmp_path / "own.dwv"
    model.write_text("not a model")
    monkeypatch.setenv("TEXTDWV_MODEL", str(model))
    run = cli("evaluate", mailboxes, "--folds", 2, "--report", tmp_path / "report.html")
    row = json.loads(run.stdout)
    assert (row["protocol"], row["examples"], row["accuracy"]) == ("cross-validation", 60, 1)
    assert row["confusion"]["ham"] == {"ham": 30, "spam": 0} and row["one_minus_auc"] == 0
    assert "30 ham" in run.stderr and model.read_text() == "not a model"
    assert {path.name for path in tmp_path.iterdir()} - {"config"} == {
        "mail",
        "own.dwv",
        "report.html",
    }


def test_a_table_for_the_terminal(cli, mailboxes):
    sources = [f"a\x1b[2J={mailboxes / 'ham.mbox'}", f"spam={mailboxes / 'spam.mbox'}"]
    arguments = ["--test", sources[1], "--compare", "--members", 3, "--format", "table"]
    output = cli("evaluate", *sources, *arguments).stdout
    for part in ("tested on 30", "False positives", "Precision", "with arcx4", "Plain 1-NN: 100"):
        assert part in output
    assert "\x1b" not in output


def test_a_comparison_of_numbers_as_csv(cli, tmp_path):
    lines = [f"{n % 2 * 50 + n},5;{n * n};{'ab'[n % 2]}\n" for n in range(30)]
    (tmp_path / "table.csv").write_text("x;y;label\n" + "".join(lines))
    output = cli("evaluate", tmp_path / "table.csv", "--compare", "--format", "csv").stdout
    rows = list(csv.DictReader(output.splitlines()))
    assert [row["configuration"] for row in rows[:3]] == ["chosen", "1-NN", "rival"]
    assert len({(row["resampler"], row["combiner"], row["members"]) for row in rows}) == len(rows)
    assert len(rows) > 4 * 11 * 5 and all(0 <= float(row["accuracy"]) <= 1 for row in rows)


@pytest.mark.parametrize("arguments", [["--report", "nowhere/a.html"], ["--online", "--folds", 3]])
def test_an_error_is_one_line(cli, mailboxes, arguments):
    run = cli("evaluate", mailboxes, *arguments, check=False)
    assert run.returncode == 1 and run.stderr.count("\n") == 1 and not run.stdout
