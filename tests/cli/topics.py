"""Texts of two topics, which the ``topics`` model tells apart."""

FOOD, TRIP = "Soup and bread for lunch", "The train leaves the station"


def message(text):
    return f"From: a@example.org\nSubject: {text}\n\n{text}\nFrom here\n>From there\n".encode()
