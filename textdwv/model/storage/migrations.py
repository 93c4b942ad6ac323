"""Read the models of earlier formats."""

from typing import Any

# Format 1 wrote each record as its class's name and its values in order.
_FIELDS_1 = {
    "Fit": "classes ensemble calibration ids labels taught fingerprints",
    "Panel": "views kept_features examples members alphas",
    "View": "weighting prototypes postings",
    "Weighting": "vocabulary weights rarities",
    "Vocabulary": "blocks",
    "Prototypes": "classes weights step",
    "Postings": "vocabulary edges entries",
    "Members": "rows counts",
    "Calibration": "weights usual_limits maturity",
}


def layout_of(facts: dict[str, Any]) -> Any:
    """Return the fit's layout in today's form."""
    layout = facts.get("layout")
    return _named(layout) if layout and "Fit" in layout else layout


def _named(data: Any) -> Any:
    if not isinstance(data, dict) or "array" in data:
        return data
    [(kind, content)] = data.items()
    if kind == "dict":
        return {name: _named(item) for name, item in content.items()}
    items = list(map(_named, content))
    return items if kind == "tuple" else dict(zip(_FIELDS_1[kind].split(), items, strict=True))
