from itertools import islice
from runpy import run_path

import pytest


@pytest.mark.parametrize("name", ["headers", "multipart", "css", "mbox", "csv", "jsonl", "spamd"])
def test_no_parser_crashes(pytestconfig, name):
    fuzz = run_path(str(pytestconfig.rootpath / "scripts/fuzz.py"))
    target, _ = fuzz["TARGETS"][name]
    for data in islice(fuzz["inputs"](name, seed=0, most_bytes=5000), 200):
        target(data)
