"""Texts on two topics, and what a model holds of them."""

import json
import random

from textdwv.text.parse import parse

TOPICS = {
    "fruit": "apple pear plum cherry lemon mango melon grape peach lime fig date kiwi quince",
    "tools": "hammer saw drill wrench chisel pliers file clamp rasp awl lathe vice plane axe",
}


def texts(topic, count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.sample(TOPICS[topic].split(), 5)) for _ in range(count)]


def write(path, rows):
    rows = [row if isinstance(row, dict) else {"text": row} for row in rows]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def held(model, text):
    return (example := model.example(parse(text).id)) and (example.label, example.taught)
