"""Lists of names, kept as text files in this folder."""

import os
from functools import cache


@cache
def listed(name: str) -> frozenset[str]:
    with open(os.path.join(os.path.dirname(__file__), f"{name}.txt"), encoding="utf-8") as lines:
        return frozenset(word for line in lines for word in line.partition("#")[0].split())
