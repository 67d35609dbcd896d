"""A text file as people save it gives the same table as a clean one."""

import pandas as pd
import pytest

from tenfold import limits
from tenfold.errors import InvalidInput, TooLarge
from tenfold_ml.tables.columns import TEXT

HEADER = "visit_date,city,dose,count,died\n"
BODY = (
    '2024-01-31,"Paris, TX",1.5,1200,yes\n'
    "2024-02-01,Köln,,7,no\n"
    "2024-02-13,New York,-0.25,30,no\n"
    "2024-03-02,,1234.75,4,yes\n"
    "2024-03-04,Köln,8,51,no\n"
)
CLEAN = HEADER + BODY
SEMICOLONS = CLEAN.replace(",", ";").replace("Paris; ", "Paris, ")

SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",")
    .replace("1234", "1.234")
    .replace("1200", "1.200"),
    "thousands commas": SEMICOLONS.replace("1234", "1,234").replace("1200", "1,200"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "stray spaces": SEMICOLONS.replace(";", " ; "),
    "empty rows": HEADER + "\n,,,,\n   \n" + BODY + ",,,,\n\n",
    "title": "Visits, by city\n\n" + CLEAN,
    "padded title": "Visits,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-05-01,by the clinic\n# Source: ward 3\n" + CLEAN,
    "group names above the header": "When,Where,Values,,\n" + CLEAN,
    "row of dashes": HEADER + ",,-,-,\n" + BODY,
    "code fence": "```csv\n" + CLEAN + "```\n",
    "footnote": CLEAN + "Source: the clinic,,,,\n",
    "totals": CLEAN + "Total,,1244,1292,\n",
    "totals without a label": CLEAN + ",,1244,1292,\n",
    "header repeated": CLEAN.replace("2024-03-02", HEADER + "2024-03-02"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "index column": "".join(
        f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())
    ),
    "NA for gaps": CLEAN.replace(",,", ",NA,"),
    "? for gaps": CLEAN.replace(",,", ",?,"),
    "names in other case": "Visit Date,CITY,Dose,Count,Died\n" + BODY,
    "whole numbers with a point": CLEAN.replace(",7,", ",7.0,"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "no-break space": CLEAN.replace("New York", "New\xa0York"),
}


def test_a_clean_file_gives_its_values(read):
    table = read(CLEAN)
    days = ["2024-01-31", "2024-02-01", "2024-02-13", "2024-03-02", "2024-03-04"]
    expected = {
        "visit_date": pd.to_datetime(days).as_unit("us"),
        "city": ["Paris, TX", "Köln", "New York", None, "Köln"],
        "dose": [1.5, None, -0.25, 1234.75, 8],
        "count": [1200, 7, 30, 4, 51],
        "died": ["yes", "no", "no", "yes", "no"],
    }
    frame = pd.DataFrame(expected).astype({"city": TEXT, "died": TEXT})
    pd.testing.assert_frame_equal(table.frame, frame, check_exact=True)
    assert [(c.type, c.gaps, c.distinct) for c in table.info.columns] == [
        ("date", 0, 5),
        ("text", 1, 3),
        ("number", 1, 4),
        ("number", 0, 5),
        ("text", 0, 2),
    ]
    assert table.info.notes == []


@pytest.mark.parametrize("name", SAME)
def test_another_way_of_saving_gives_the_same_table(read, name):
    clean, other = read(CLEAN), read(SAME[name])
    pd.testing.assert_frame_equal(other.frame.set_axis(clean.frame.columns, axis=1), clean.frame)
    assert other.info.digest == clean.info.digest


@pytest.mark.parametrize(
    ("name", "note"),
    [("title", "line 3 as the header"), ("totals", "line 7"), ("footnote", "line 7, a remark")],
)
def test_what_is_left_out_is_reported(read, name, note):
    assert note in " ".join(read(SAME[name]).info.notes)


@pytest.mark.parametrize(
    ("old", "new"),
    [("1.5", "1.5000000000000002"), ("Köln,8", "köln,8"), (",,7", ",0,7"), ("dose", "mass")],
)
def test_any_changed_value_or_name_changes_the_digest(read, old, new):
    assert read(CLEAN.replace(old, new)).info.digest != read(CLEAN).info.digest


def test_the_digest_knows_where_texts_end(read):
    assert read("a\nxy\nz\n").info.digest != read("a\nx\nyz\n").info.digest


@pytest.mark.parametrize(
    ("content", "message", "settled_by"),
    [
        (CLEAN.encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
        (HEADER + ",,mg,pills,\n" + BODY, "line 2 has 'mg'.*--skip 2", {"skip": [2]}),
        (HEADER + "2024-01-01,Rome\n" + BODY, "line 2 has 2 cells.*--skip 2", {"skip": [2]}),
        (CLEAN + "2024-04-01,Paris, TX,1,2,no\n", "line 7 has 6 cells", {"skip": [7]}),
        ("a,a,b,b,c\n" + CLEAN, "columns 1 and 2 are both named 'a'", {"header": 2}),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, content, message, settled_by):
    with pytest.raises(InvalidInput, match=message):
        read(content)
    assert read(content, **settled_by).info.digest == read(CLEAN).info.digest


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "t.csv: the file is empty"),
        ("\n ,\n", {}, "the file is empty"),
        (HEADER, {}, "no rows below its header"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "line 2 has a quote that is never closed"),
        ('a,b\n1,"big\n2,y\n3,"small\n', {}, "line 2 has a quote"),
        ('a,b\n1,"two\nlines"\n3\n', {}, "line 4 has 1 cell"),
        (CLEAN, {"encoding": "klingon"}, "no encoding 'klingon'"),
        (CLEAN, {"encoding": "zlib"}, "no encoding 'zlib'"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"header": 40}, "no line 40"),
        (CLEAN, {"text": ["doze"]}, "Did you mean 'dose'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, options, message):
    with pytest.raises(InvalidInput, match=message):
        read(content, **options)


def test_a_table_without_a_header_loses_no_row(read):
    content = "5.1,3.5,1.4,setosa\n4.9,3.0,1.4,setosa\n7.0,3.2,4.7,versicolor\n"
    with pytest.raises(InvalidInput, match="--header 0"):
        read(content)
    assert read(content, header=0).frame["column_1"].tolist() == [5.1, 4.9, 7.0]


@pytest.mark.parametrize("names", ["0,1,2,y", "2019,2020,2021,y"])
def test_numbered_columns_are_a_header(read, names):
    assert list(read(f"{names}\n5,3,1,a\n4,3,2,b\n").frame) == names.split(",")


def test_a_blank_name_does_not_move_the_header(read):
    frame = read("city,,dose\nRome,a,NA\nOslo,b,2\nBern,c,3\nRiga,d,4\n").frame
    assert (list(frame), len(frame)) == (["city", "column_2", "dose"], 4)


def test_one_column(read):
    assert read("city\nRome\nParis, TX\nOslo\n").frame["city"].tolist()[1] == "Paris, TX"
    assert read("dose\n1,5\n2,25\n", separator=";").frame["dose"].tolist() == [1.5, 2.25]


def test_a_category_called_total_is_data(read):
    assert len(read("kind,cost\nTotal,9\nPartial,3\nPartial,4\nTotal,7\n").frame) == 4


def test_rows_keep_their_order_and_lines_across_batches(read):
    body = "".join(f"{n},{n % 7}\n" for n in range(60_000))
    assert read("a,b\n" + body).frame["a"].tolist() == list(range(60_000))
    with pytest.raises(InvalidInput, match="line 60002 has 'oops'"):
        read("a,b\n" + body + "1,oops\n")


def test_limits(read, monkeypatch):
    with pytest.raises(TooLarge, match="20,001 columns"):
        read("a," * limits.COLUMNS + "a\n")
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10)
    with pytest.raises(TooLarge, match="the limit is 10"):
        read(CLEAN)


@pytest.mark.parametrize(
    ("content", "options", "noted"),
    [
        ("ann,Oslo\nbo,Rome\ncy,Lima\n", {}, True),
        ("ann,NA\nbo,31\ncy,45\n", {}, True),
        ("name,town\nbo,Rome\ncy,Lima\n", {"header": 1}, False),
        ("name,town\nbo,Rome\ncy,Rome\n", {}, False),
        ("name,age\nbo,31\ncy,45\n", {}, False),
    ],
)
def test_a_header_that_may_be_a_row_of_text_is_noted(read, content, options, noted):
    notes = read(content, **options).info.notes
    assert ["line 1" in note and "`--header 0`" in note for note in notes] == [True] * noted
