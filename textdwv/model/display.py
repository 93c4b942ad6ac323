"""How results and explanations print, and show in a notebook. Every text is escaped."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

SCORES_SHOWN = 5
TEXT_CHARS = 100

_PLAIN = "tex2jax_ignore mathjax_ignore"  # Jupyter would take text between two "$" for TeX.


class ShownResult:
    __slots__ = ()

    def __repr__(self: Any) -> str:
        return f"Result({_brief(self)})"

    def _repr_html_(self: Any) -> str:
        about = [
            ("Verdict", self.verdict),
            ("Tags", None if self.labels is None else ", ".join(self.labels) or "none"),
            ("Reasons", ", ".join(self.reasons or ())),
            ("From", self.sender),
            ("Subject", self.subject),
            ("Error", self.error),
        ]
        best = Counter(self.scores).most_common(SCORES_SHOWN)
        rows = [_cells([name, text]) for name, text in about if text] + [
            f'{_cells([label])}<td><meter value="{score:.3f}"></meter> {score:.1%}</td>'
            for label, score in best
        ]
        return _table(rows)


class ShownExplanation:
    __slots__ = ()

    def __repr__(self: Any) -> str:
        return f"Explanation({_brief(self.result)}, reason={self.reason!r})"

    def __str__(self: Any) -> str:
        from textdwv.text.controls import without_controls

        words = (f"For {label}: {texts}" for label, texts in _words(self))
        lines = [f"Verdict: {self.verdict}. {self.reason}", *self.summary, *words]
        return "\n".join(map(without_controls, lines))

    def _repr_html_(self: Any) -> str:
        from html import escape

        nearest = [
            _cells([n.label, f"{n.distance:.3f}", n.subject or n.excerpt or n.id])
            for n in self.neighbours
        ]
        return "".join(
            [
                self.result._repr_html_(),
                f'<p class="{_PLAIN}">{escape(" ".join([self.reason, *self.summary]))}</p>',
                _table(list(map(_cells, _words(self))), "Label", "Telling words"),
                _table(nearest, "Label", "Distance", "Nearest examples"),
            ]
        )


def _brief(result: Any) -> str:
    fields = {"verdict": result.verdict}
    if result.label != result.verdict:
        fields["label"] = result.label
    fields["confidence"] = round(result.confidence, 3)
    if result.labels is not None:
        fields["labels"] = result.labels
    optional = {"reasons": result.reasons, "subject": result.subject[:40], "error": result.error}
    fields |= {name: value for name, value in optional.items() if value}
    return ", ".join(f"{name}={value!r}" for name, value in fields.items())


def _words(explanation: Any) -> list[tuple[str, str]]:
    by_label = defaultdict(list)
    for word in sorted(explanation.words, key=lambda word: -word.weight):
        by_label[word.label].append(word.text)
    return [(label, ", ".join([*dict.fromkeys(texts)][:8])) for label, texts in by_label.items()]


def _cells(texts: Iterable[str], tag: str = "td") -> str:
    from html import escape

    return "".join(
        f'<{tag} style="text-align:left">{escape(x[:TEXT_CHARS])}</{tag}>' for x in texts
    )


def _table(rows: list[str], *names: str) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in [_cells(names, "th"), *rows] if row)
    return f'<table class="{_PLAIN}">{body}</table>' if rows else ""
