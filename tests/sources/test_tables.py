import csv
import gzip
import io
import json

import pandas
import pytest

from textdwv import read
from textdwv.errors import InputError
from textdwv.sources.stream import Stream
from textdwv.sources.tables.table import read_table

EXAMPLES = {
    "Café at nine? Bring the plan, please": "ham",
    'Win £900 now; reply "YES"': "spam",
    "Two lines\nof text": "ham",
    "Grüße aus München, bis bald": "ham",
    "Claim your prize before midnight": "spam",
}
ROWS = list(EXAMPLES.items())
FRAME = pandas.DataFrame(ROWS, columns=["text", "label"])


def table(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


CLEAN = table([("text", "label"), *ROWS])


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("header", [[], [("Text", " LABEL ")], [("v2", "v1")], [(0, 1)]])
@pytest.mark.parametrize("title", [[], [("Export of March", ""), ("", "")], [("Mail",), ()]])
def test_separators_headers_and_titles(write, labelled, separator, header, title):
    rows = [*title, *header, *ROWS[:2], (), ("", ""), *ROWS[2:]]
    assert labelled(write({"t.csv": table(rows, delimiter=separator)})) == EXAMPLES


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252", "cp850")),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\r\n", "\r"),
        CLEAN + CLEAN,
        "".join("\ufeff" + table([("text", "label"), row]) for row in ROWS),
        "".join("\ufeff" + json.dumps(record) + "\n" for record in FRAME.to_dict("records")),
        "Exported by Ana, 4 March\n" + CLEAN,
        "sep=:\n" + table([("text", "label"), *ROWS], delimiter=":"),
        table([("text", "label", "", ""), *((*row, "", "") for row in ROWS)]),
        FRAME.to_csv(),
        FRAME.to_json(orient="records", lines=True),
        *(
            FRAME.to_json(orient=orient, indent=indent)
            for orient in ("records", "columns", "index", "split", "table", "values")
            for indent in (0, 1)
        ),
        json.dumps(FRAME.to_dict("list")),
        json.dumps({"took": 3, "hits": {"total": 5, "hits": FRAME.to_dict("records")}}),
        json.dumps({"data": {"items": FRAME.to_dict("records")}, "meta": {"page": 1}}),
        "\n".join(json.dumps(record, indent=1) for record in FRAME.to_dict("records")),
    ],
)
def test_ways_of_saving(write, labelled, content):
    assert labelled(write({"table": content})) == EXAMPLES


@pytest.mark.parametrize(
    "text, encoding",
    [
        ("Win £900 now", "cp1252"),
        ("Only €5 today", "cp1252"),
        ("Proszę o fakturę za zamówienie, które złożyłem wczoraj", "cp1250"),
        ("Пришлите, пожалуйста, счёт за вчерашний заказ", "cp1251"),
        ("Grüße aus München, die Rechnung ist überfällig", "mac-roman"),
        ("La commande a été livrée très en retard", "mac-roman"),
        ("Grüße aus München, die Rechnung ist überfällig", "cp437"),
        ("¿Dónde está mi pedido? Llegará mañana", "cp850"),
        ("Proszę o fakturę za zamówienie, które złożyłem wczoraj", "cp852"),
        ("Пришлите, пожалуйста, счёт за вчерашний заказ", "cp866"),
        ("It won’t start", "cp1252"),
        ("请把昨天订单的发票发给我，谢谢", "gbk"),
    ],
)
def test_one_row_that_is_not_ascii(write, raws, text, encoding):
    content = table([("label", "text"), *[("ham", "See you at noon")] * 40, ("spam", text)])
    assert raws(write({"t.csv": content.encode(encoding)}))[-1].data == text


def test_an_encoding_that_shows_late(write, raws):
    content = "text\n" + "plain words here\n" * 80_000 + "Grüße aus München\n"
    assert raws(write({"t.csv": content.encode("cp1252")}))[-1].data == "Grüße aus München"


def test_a_very_long_cell(write, labelled):
    text = "word,\n" * 200_000
    assert labelled(write({"t.csv": CLEAN + table([(text, "ham")])})) == EXAMPLES | {text: "ham"}


@pytest.mark.parametrize("separator", "\t,")
def test_a_stray_quote_spoils_no_other_row(write, labelled, separator):
    lines = ['ham\t"Hi there', "spam\twin", 'ham\tsay "no" now', 'spam\t"free']
    found = labelled(write({"t.txt": "\n".join(lines).replace("\t", separator)}))
    assert list(found.values()) == ["ham", "spam", "ham", "spam"]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("rows", [EXAMPLES, {"It's late": "ham", '"Win" now': "spam"}])
def test_single_quotes(write, labelled, tally, separator, quoting, rows):
    options = {"delimiter": separator, "quotechar": "'", "quoting": quoting}
    assert labelled(write({"t.csv": table([("text", "label"), *rows.items()], **options)})) == rows
    assert "--quote" in tally.lines()[0]


def test_single_quotes_with_backslashes(write, labelled):
    path = write({"t.csv": "text,label\n'It\\'s late, again',a\n'Fine',b\n"})
    with pytest.raises(InputError, match="--backslash-escapes"):
        labelled(path)
    assert labelled(path, backslash_escapes=True) == {"It's late, again": "a", "Fine": "b"}


@pytest.mark.parametrize(
    "texts",
    [
        ["'Tis late", "Fine", "It is the dogs'", "'90s music"],
        ["'Fine'", "'Late'", "'Wet'", "'Late, and wet'"],
        ["'Fine'", "Late", "Wet"],
    ],
)
def test_apostrophes_are_no_quotes(write, raws, texts):
    path = write({"t.csv": table([("text", "label"), *((text, "a") for text in texts)])})
    assert [raw.data for raw in raws(path)] == texts


def test_the_quote_can_be_given(write, raws):
    path = write({"t.csv": "text\n'Fine'\n'Late'\n"})
    assert [raws(path, quote=quote)[0].data for quote in "'\""] == ["Fine", "'Fine'"]


def test_two_stray_quotes_in_tsv(write, labelled):
    assert len(labelled(write({"t.tsv": 'ham\t"Hi\nspam\twin\nham\ta 5"\n'}))) == 3


def test_unquoted_commas(write, labelled, raws):
    assert labelled(write({"a.csv": "label,text\nham,yes, I can\n"})) == {"yes, I can": "ham"}
    assert [raw.data for raw in raws(write({"b.csv": "text\nyes, I can\nno, not I\n"}))] == [
        "yes, I can",
        "no, not I",
    ]
    bad, good = raws(write({"c.csv": "text,label\nyes, I can,ham\nwin,spam\n"}))
    assert "more cells" in bad.error and good.data == "win"


@pytest.mark.parametrize("header", ["", "Feedback\n", "Comment\n", "text\n"])
@pytest.mark.parametrize(
    "texts",
    [
        ["Great service", "The parcel was late", "Would buy again"],
        ["Great service, thanks", "The parcel was late, again", "Would buy again"],
        ["Would buy again", "Great service, thanks", "Late, wet, and torn", "Too slow, sorry"],
        ["Hi, where is it?", "Hi, I paid twice", "Hi, it broke", "Please call me"],
        ["It cost 1,200 pounds", "No more mail", "Would buy again"],
    ],
)
def test_one_column(write, raws, header, texts):
    assert [raw.data for raw in raws(write({"t.csv": header + "\n".join(texts)}))] == texts


def test_a_label_may_be_its_columns_name(write, labelled):
    rows = {"Mend it": "type", "A new font": "type", "Too wide": "layout"}
    assert labelled(write({"t.csv": table([("text", "type"), *rows.items()])})) == rows


def test_one_column_of_single_words_has_no_header(write, raws):
    assert raws(write({"t.csv": "thanks\nlate again\nok"}))[0].data == "thanks"


def test_spaces_after_separators_make_no_prose(write, labelled):
    rows = "bill, I paid for it twice, sadly\ntrip, My train left early\nshop, It fell apart"
    path = write({"t.csv": rows})
    assert labelled(path)["My train left early"] == "trip"


@pytest.mark.parametrize("header", ["", "v1,v2\n"])
def test_unquoted_commas_in_most_rows(write, labelled, header):
    rows = {"Hi, I paid twice": "a", "Late": "b", "Sorry, it broke": "a", "Wet, torn, late": "b"}
    path = write({"t.csv": header + "".join(f"{label},{text}\n" for text, label in rows.items())})
    assert labelled(path) == rows


def test_a_name_that_matches_nothing_is_reported(write, labelled, tally):
    options = {"exclude": ["HAM", "lists"], "rename": {"spam": "bad", "bills": "ham"}}
    labelled(write({"t.csv": CLEAN}), spam_label="1", **options)
    assert tally.lines()[1:] == [
        "No label or folder matches --exclude 'lists'.",
        "No label or folder matches --rename 'bills'.",
        "No label or folder matches --spam-label '1'.",
    ]


def test_subject_and_body_are_joined(write, labelled, tally):
    path = write(
        {"t.csv": "id,From,Subject,Email Body,Category\n1,a@example.org,Hi,See you,Work\n"}
    )
    assert labelled(path) == {"Hi\n\nSee you": "Work"}
    assert "'Subject' and 'Email Body', labels from 'Category'" in tally.lines()[0]


def test_a_column_that_spells_out_the_labels_is_not_the_text(write, labelled):
    rows = [(text, int(label == "spam"), f"looks like {label}") for text, label in ROWS]
    path = write({"t.csv": table([("sentence", "label", "label_text"), *rows])})
    assert list(labelled(path)) == list(EXAMPLES)


@pytest.mark.parametrize(
    ("column", "cells", "options", "expected"),
    [
        ("label", ["1", "0.0", "1.0"], {}, ["1", "0", "1"]),
        ("label", ["1", "0", "1.0"], {"spam_label": "1"}, ["spam", "ham", "spam"]),
        ("spam", ["1", "0", "TRUE"], {}, ["spam", "ham", "spam"]),
        ("label", ["Work", " work", "JUNK"], {}, ["Work", "Work", "JUNK"]),
        ("label", ["a", "", "#N/A"], {}, ["a"]),
        ("label", ["a", "b", "unsure"], {"rename": {"A": "c"}, "exclude": ["unsure"]}, ["c", "b"]),
    ],
)
def test_labels(write, labelled, column, cells, options, expected):
    path = write({"t.csv": table([("text", column), *zip(["x", "y", "z"], cells, strict=True)])})
    assert list(labelled(path, **options).values()) == expected


def test_unclear_columns_are_named(write, labelled):
    rows = [
        (f"What is item {n}?", f"It is thing {n}.", "ab"[n % 2], "xy"[n // 3]) for n in range(6)
    ]
    path = write({"t.csv": table([("question", "answer", "team", "site"), *rows])})
    with pytest.raises(InputError, match=r"'question' or 'answer'.*--text-column"):
        labelled(path)
    with pytest.raises(InputError, match=r"'team' or 'site'.*--label-column"):
        labelled(path, text_column="Answer")
    with pytest.raises(InputError, match=r"no column 'reply'.*'question'"):
        labelled(path, text_column="reply")
    assert labelled(path, text_column="2", label_column="site")["It is thing 5."] == "y"


def test_tables_without_labels(write, labelled):
    write({"ham.csv": "text\nhi\n", "spam.csv": "text\nwin\n"})
    assert labelled("ham.csv", "spam.csv") == {"hi": "ham", "win": "spam"}
    assert labelled("Work=ham.csv") == {"hi": "Work"}
    with pytest.raises(InputError, match="--label-column"):
        labelled("ham.csv")


def test_every_row_keeps_its_place(write, raws):
    lines = ['{"text": "a"', '{"text": "b"}', '{"text": null}', "", '{"id": 1}', "[" * 99_999]
    found = raws(write({"t.jsonl": "\n".join(lines)}))
    assert [(raw.position, raw.data, bool(raw.error)) for raw in found] == [
        (0, "", True),
        (1, "b", False),
        (2, "", False),
        (3, "", True),
        (4, "", True),
    ]


def test_kept_columns(write, raws):
    write({"a.csv": "id,text\n007,hi\n", "b.jsonl": '{"text": "yo", "n": NaN, "id": 8}'})
    found = raws("a.csv", "b.jsonl", keep_columns=True)
    assert [raw.columns for raw in found] == [{"id": "007"}, {"n": None, "id": 8}]


@pytest.mark.parametrize(("header", "columns"), [("a;b;kind\n", "a b kind"), ("", "1 2 3")])
def test_numeric_tables(write, header, columns):
    with Stream(write({"t.csv": f"Sizes\n{header}1,5;2,5;x\n3,5;4,5;y\n"})) as stream:
        found = read_table("t.csv", stream)
        assert found.columns == columns.split()
        assert [list(row.cells.values()) for row in found.rows] == [
            ["1,5", "2,5", "x"],
            ["3,5", "4,5", "y"],
        ]


def test_the_kaggle_download(shared, labelled, tally):
    labelled(shared / "mail-cases" / "kaggle-sms.csv")
    assert "173 ham, 33 spam; text from column 'v2', labels from 'v1'" in tally.lines()[0]


@pytest.mark.parametrize("damage", [b"caf\xe9", b"cut \xc3"])
def test_one_damaged_character_spoils_one_cell(write, raws, damage):
    content = "text,label\nfür,a\n".encode() + damage + ",b\nGrüße,a\n".encode()
    first, damaged, last = raws(write({"t.csv": content}))
    assert (first.data, damaged.data[-1], last.data) == ("für", "\ufffd", "Grüße")


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "cp850", "utf-16-be", "utf-32"])
def test_the_encoding_and_separator_can_be_given(write, labelled, encoding):
    path = write({"t.csv": table([("text", "label"), *ROWS], delimiter="~").encode(encoding)})
    assert labelled(path, encoding=encoding, separator="~") == EXAMPLES


def test_a_guessed_encoding_is_named(write, raws, tally):
    raws(write({"t.csv": CLEAN.encode("cp1252")}))
    assert "read as windows-1252" in tally.lines()[0]


@pytest.mark.parametrize(
    "options", [{"encoding": "klingon"}, {"encoding": "hex"}, {"separator": "ab"}]
)
def test_bad_overrides(write, raws, options):
    with pytest.raises(InputError, match=next(iter(options))):
        raws(write({"t.csv": CLEAN}), **options)


def test_a_repeated_name_means_all_its_columns(write, labelled):
    path = write({"t.csv": "Summary,Type,Comment,Comment\nSlow,Bug,one,two\nDark,Wish,three,\n"})
    found = labelled(path, text_column="summary,comment")
    assert found == {"Slow\n\none\n\ntwo": "Bug", "Dark\n\nthree": "Wish"}


def test_each_line_is_a_document(write, raws, labelled):
    write({"good.txt": 'Subject: a, b\r\n\n{"text": "c"}', "bad.txt": "d\ne\n"})
    assert [raw.data for raw in raws("good.txt", lines=True)] == [
        "Subject: a, b",
        "",
        '{"text": "c"}',
    ]
    assert list(labelled("good.txt", "bad.txt", lines=True).values()) == ["good"] * 2 + ["bad"] * 2


@pytest.mark.parametrize(
    ("rows", "cause"), [('a","b\n' * 3000, "do not pair"), ("," * 30_000 + "x", "columns")]
)
def test_a_table_that_would_take_for_ever_is_refused(write, rows, cause):
    assert cause in next(read(write({"t.csv": f"text,label\n{rows}"}))).error


def test_the_hosts_csv_module_is_left_alone(write, raws):
    assert len(raws(write({"t.csv": table([("text",), ("word " * 40_000,)])}))[0].data) == 200_000
    assert csv.field_size_limit() == 128 << 10


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("rows_before", [1, 1500])
@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r'"It said \"no\" twice"', 'It said "no" twice'),
        (r'"A pipe of 5\""', 'A pipe of 5"'),
        (r'"It is 5\"| not 6"', 'It is 5"| not 6'),
        (r'"\"Two\"' + "\n" + r'lines \\"', '"Two"\nlines \\'),
        (r"It said \"no\"", 'It said "no"'),
    ],
)
def test_backslashes_before_quotes(write, labelled, separator, rows_before, cell, text):
    content = "label|text\n" + "a|In C:\\temp\n" * rows_before + f'b|{cell}\na|"Yes, sir"\n'
    path = write({"t.csv": content.replace("|", separator)})
    with pytest.raises(InputError, match=rf"Line {rows_before + 2} .*--backslash-escapes"):
        labelled(path)
    expected = {"In C:\\temp": "a", text.replace("|", separator): "b", "Yes, sir": "a"}
    assert labelled(path, backslash_escapes=True) == expected


def test_a_backslash_in_ordinary_csv_is_text(write, labelled):
    rows = {"See C:\\dir, or D:\\": "a", 'print("\\"")': "b"}
    assert labelled(write({"t.csv": table([("text", "label"), *rows.items()])})) == rows


def test_the_header_can_be_declared(write, raws):
    write({"a.csv": "What they said to us\nLate again\n", "b.csv": "comment\nLate again\n"})
    assert [raw.data for raw in raws("a.csv", header=True)] == ["Late again"]
    assert [raw.data for raw in raws("b.csv", header=False)] == ["comment", "Late again"]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_nested_fields(write, labelled, raws):
    records = [
        {"id": "abc", "doc": {"text": text, "by": "Ana"}, "meta": {"label": label, "n": 1}}
        for text, label in ROWS
    ]
    path = write({"t.jsonl": lines(*records)})
    assert labelled(path) == EXAMPLES
    assert labelled(path, text_column="doc.by", label_column="meta.n") == {"Ana": "1"}
    for option, column in (("text_column", "doc"), ("label_column", "meta")):
        with pytest.raises(InputError, match=f"is an object.*'{column}\\."):
            labelled(path, **{option: column})
    write({"chat.jsonl": lines({"turns": [{"content": "Hi"}, {"content": "Bye"}]})})
    assert raws("chat.jsonl")[0].data == "Hi\nBye"


def test_columns_outrank_nested_fields(write, labelled):
    meta = {"title": "A page", "type": "html", "content": "words " * 9}
    records = [{"body": text, "category": label, "meta": meta} for text, label in ROWS]
    assert labelled(write({"t.jsonl": lines(*records)})) == EXAMPLES


def test_an_object_is_never_a_text_or_a_label(write, raws, labelled):
    odd = [{"text": {"a": "b"}, "label": "x"}, {"text": "Odd", "label": {"a": 1}}]
    path = write({"t.jsonl": lines(*[{"text": "Hi", "label": "y"}] * 1000, *odd)})
    assert labelled(path) == {"Hi": "y"} and "no text in 'text'" in raws(path)[-2].error
    with pytest.raises(InputError, match="holds objects"):
        labelled(write({"t.csv": table([("text", "label"), ("Hi", '[{"start": 1}]')])}))
    with pytest.raises(InputError, match="holds objects"):
        labelled(write({"t.jsonl": lines({"text": "Hi Ana", "label": [[3, 6, "PERSON"]]})}))


def test_a_last_line_that_was_cut_off_is_no_row(write, raws, labelled):
    rows = "".join(f"Row {n**7} ends,a\n" for n in range(9000))
    path = write({"t.csv.gz": gzip.compress(f"text,label\n{rows}".encode())[:-999]})
    *whole, last = raws(path)
    assert "damaged" in last.error and all(raw.data.endswith("ends") for raw in whole)
    with pytest.raises(InputError, match="damaged"):
        labelled(path)


def test_several_tables_in_one_json_document_are_named(write, labelled):
    content = json.dumps({"tickets": FRAME.to_dict("records"), "users": [{"name": "Ana"}]})
    with pytest.raises(InputError, match=r"\.tickets and \.users"):
        labelled(write({"t.json": content}))


def test_a_record_with_nested_lists_is_one_document(write, raws):
    record = {"body": "It is down", "user": {"teams": [{"name": "Ops"}, {"name": "Web"}]}}
    record["comments"] = [{"body": "Thanks a lot"}]
    assert [raw.data for raw in raws(write({"t.json": json.dumps(record)}))] == ["It is down"]


def test_a_control_character_as_the_separator(write, labelled):
    content = table([("text", "label"), *ROWS], delimiter="\x01")
    assert labelled(write({"t.csv": content}), separator="\x01") == EXAMPLES
