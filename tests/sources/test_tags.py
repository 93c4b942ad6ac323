import json

import pytest

from textdwv.errors import InputError
from textdwv.labels import of_tags

TAGS = {"One": ["bill", "late fee"], "Two": ["late fee"], "Three": ["bill"], "Four": []}
TAGGED = {text: of_tags(tags) for text, tags in TAGS.items()}


def table(header, cell):
    return "\n".join([header, *(f"{text}\t{cell(tags)}" for text, tags in TAGS.items())])


def postgres(tags):
    return "{" + ",".join(f'"{tag}"' if " " in tag else tag for tag in tags) + "}"


def ticks(yes, no):
    return lambda tags: "\t".join(yes if tag in tags else no for tag in ("bill", "late fee"))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\n".join(json.dumps({"text": k, "tags": v}) for k, v in TAGS.items()), {}),
        *((table("text\tlabels", cell), {}) for cell in (json.dumps, repr, "|".join, ", ".join)),
        (table("text\ttopics", "; ".join), {"multi_label": True}),
        (table("text\ttopics", lambda tags: f"[{', '.join(tags)}]"), {"multi_label": True}),
        (table("text\ttopics", postgres), {"multi_label": True}),
        (table("text\tbill\tlate fee", ticks("1", "0")), {"multi_label": True}),
        (table("text\tbill\tlate fee", ticks("TRUE", "false")), {"label_column": "bill,late fee"}),
        (table("text\tbill\tlate fee", ticks("x", "")), {"multi_label": True}),
        (table("text\tTag\tTag", lambda t: "\t".join([*t, "", ""][:2])), {"label_column": "Tag"}),
    ],
)
def test_ways_of_writing_tags(write, labelled, content, options):
    assert labelled(write({"t.tsv": content}), **options) == TAGGED


def test_columns_of_ticks_ask_for_the_option(write, labelled):
    with pytest.raises(InputError, match="--multi-label"):
        labelled(write({"t.tsv": table("text\tbill\tlate fee", ticks("1", "0"))}))


def test_a_separator_inside_a_label_makes_no_tags(write, labelled):
    path = write({"t.tsv": "text\tlabel\na\tFood, drink\nb\tRent\nc\tFood, drink\n"})
    assert labelled(path) == {"a": "Food, drink", "b": "Rent", "c": "Food, drink"}
    assert labelled(path, multi_label=True)["a"] == of_tags(["Food", "drink"])
    path = write({"u.tsv": table("text\tlabel", "|".join)})
    assert labelled(path, multi_label=False)["One"] == "bill|late fee"
    path = write({"v.tsv": table("text\tlabel", repr)})
    assert labelled(path, multi_label=False)["One"] == repr(TAGS["One"])


def test_options_apply_to_each_tag(write, labelled, tally):
    path = write(
        {"t.txt": "__label__a __label__B One\n__label__b __label__c Two\n__label__c Three"}
    )
    found = labelled(path, rename={"a": "z"}, exclude=["c"])
    assert found == {"One": of_tags(["z", "B"]), "Two": of_tags(["B"]), "Three": of_tags([])}
    assert tally.lines()[0].startswith("t.txt: 2 B, 1 z;")


def test_tags_that_show_late_ask_for_the_option(write, labelled):
    path = write({"t.txt": "__label__a One\n" * 1001 + "__label__a __label__b Two\n"})
    with pytest.raises(InputError, match="--multi-label"):
        labelled(path)
    assert labelled(path, multi_label=True) == {"One": of_tags("a"), "Two": of_tags("ab")}


def test_a_cell_that_is_no_tick_is_named(write, labelled):
    path = write({"t.tsv": table("text\tbill\tlate fee", ticks("1", "0")) + "\nFive\tn/a\tmaybe"})
    with pytest.raises(InputError, match="'late fee' holds 'maybe'"):
        labelled(path, multi_label=True)


def test_label_studios_choices(write, labelled):
    def cell(tags):
        return json.dumps({"choices": tags}) if len(tags) > 1 else "".join(tags)

    records = [{"text": text, "label": {"choices": tags}} for text, tags in TAGS.items()]
    write({"t.tsv": table("text\tlabel", cell), "t.json": json.dumps(records)})
    assert labelled("t.tsv") == labelled("t.json") == TAGGED


@pytest.mark.parametrize(
    "cell", ["[{}, {}]", "[{}.0, {}.0]", "[{}. {}.]"], ids=["JSON", "floats", "NumPy"]
)
def test_lists_of_0_and_1_mark_tags_by_position(write, labelled, cell):
    marks = {"One": (1, 1), "Two": (0, 1), "Three": (1, 0), "Four": (0, 0)}
    rows = "".join(f"{text}\t{cell.format(*row)}\n" for text, row in marks.items())
    records = [{"text": text, "label": row} for text, row in marks.items()]
    write({"t.tsv": f"text\tlabel\n{rows}", "t.json": json.dumps(records)})
    expected = dict(zip(marks, map(of_tags, ["01", "1", "0", ""]), strict=True))
    assert labelled("t.tsv") == labelled("t.json") == expected


def test_lists_of_class_numbers_are_those_numbers(write, labelled):
    path = write({"t.tsv": "text\tlabels\nOne\t[0, 1]\nTwo\t[1]\n"})
    assert labelled(path) == {"One": of_tags("01"), "Two": of_tags("1")}


def test_any_separator_can_be_named(write, labelled):
    write({"a.tsv": table("text\tlabel", "#".join), "b.tsv": table("text\tlabel", " + ".join)})
    with pytest.raises(InputError, match="--tag-separator '#'"):
        labelled("a.tsv")
    assert labelled("a.tsv", tag_separator="#") == labelled("b.tsv", tag_separator="+") == TAGGED
    assert labelled("a.tsv", multi_label=False)["One"] == "bill#late fee"
    assert labelled(write({"c.csv": "text,label\nLinq,C#\nPipes,F#\n"}))["Linq"] == "C#"


def test_a_separator_may_first_appear_late(write, labelled):
    path = write({"t.csv": "text,label\n" + "One,a\n" * 1001 + "Two,a|b\n"})
    assert labelled(path, multi_label=True)["Two"] == of_tags("ab")
