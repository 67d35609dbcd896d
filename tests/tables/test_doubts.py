"""The reader drops, merges and retypes nothing unless the file leaves no doubt."""

import bz2
import gzip
import io
import lzma
import tracemalloc
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput, TooLarge
from tenfold_ml.tables import load_table, save_table, stored
from tests.tables.test_formats import parquet


@pytest.mark.parametrize(("rows", "strays"), [(6, (3, 4)), (40, (20, 30)), (400, (20, 300))])
@pytest.mark.parametrize("first", ["kind", 7])
def test_stray_cells_neither_move_the_header_nor_get_lost(read, rows, strays, first):
    extra = dict(zip(strays, ("one,", "two,three"), strict=True))
    body = "".join(f"{first},message {n},{extra.get(n, ',')}\n" for n in range(rows))
    frame = read("tag,message,,\n" + body).frame
    assert list(frame) == ["tag", "message", "column_3", "column_4"]
    assert frame["message"].tolist() == [f"message {n}" for n in range(rows)]
    assert frame["column_4"].dropna().to_dict() == {strays[1]: "three"}


def test_a_row_wider_than_its_header_is_refused_with_true_counts(read):
    body = "".join(f"a,m{n},{'x,y' if n == 150 else ''}\n" for n in range(200))
    with pytest.raises(InvalidInput, match="line 152 has 4 cells, and the header in line 1 has 3"):
        read("tag,message,\n" + body)


@pytest.mark.parametrize("separator", "\t,;")
def test_stray_quotes_never_merge_rows(read, separator):
    titles = ['"Unclosed', "plain", 'a 12"', '"Best" of all']
    content = f"title{separator}n\n" + "".join(f"{t}{separator}{n}\n" for n, t in enumerate(titles))
    with pytest.raises(InvalidInput, match=r"line 2 opens a quote.*line 4.*--quote none"):
        read(content)
    assert read(content, quote="none").frame["title"].tolist() == titles
    assert read(content, quote="double").frame["n"].tolist() == [2, 3]


def test_quoted_cells_over_several_lines_are_read(read):
    texts = ["one, two\nthree", "four\nfive\nsix", 'a "b", c']
    content = pd.DataFrame({"text": texts, "n": [1, 2, 3]}).to_csv(index=False)
    table = read(content)
    assert table.frame["text"].tolist() == texts
    assert "several lines: 2, such as lines 2 to 3" in table.info.notes[0]


@pytest.mark.parametrize(
    "content",
    ['t,n\n"Open, then,1\nplain,2\n9",3\n', 't\tn\n"Open\t1\n9"\t2\n"a\nreal\nlong\ncell"\t3\n'],
)
def test_other_commas_and_quoted_cells_do_not_hide_stray_quotes(read, content):
    with pytest.raises(InvalidInput, match="line 2 opens a quote"):
        read(content)


def test_quotes_inside_a_cell_are_kept(read):
    frame = read('a,b,n\n"Best" of all,"x, ""y""" ,1\n"",,2\n').frame
    assert frame.iloc[0].tolist() == ['"Best" of all', 'x, "y"', 1]


@pytest.mark.parametrize(
    "lines",
    [
        ["hot,sun,go", "hot,rain,stay", "cold,sun,go", "hot,sun,go", "cold,rain,stay"],
        ["ham,see you soon", "spam,win a prize", "ham,on my way"],
        ["Ann,Rome,yes", "Bob,Oslo,no", "Cy,Riga,yes"],
        ["Ann,Rome", "Bob,Oslo", "Ann,Rome"],
        ["0,1,yes", "1,1,no", "0,0,yes"],
        ["2024-01-01,2024-01-03,2024-01-09", "2024-02-01,2024-02-04,2024-02-05"],
        ["?,sun,go", "1,rain,stay", "2,sun,go"],
    ],
)
def test_a_first_row_like_the_others_is_not_taken_for_names(read, lines):
    content = "\n".join(lines)
    with pytest.raises(InvalidInput, match="--header 0"):
        read(content)
    assert read(content, header=0).info.rows == len(lines)
    assert read(content, header=1).info.rows == len(lines) - 1


def test_aligned_columns_are_split(read):
    content = "  1.5   20  north \n 12.25   3  south\n  0.5  400  north\n"
    expected = [[1.5, 20, "north"], [12.25, 3, "south"], [0.5, 400, "north"]]
    assert read(content, header=0).frame.to_numpy().tolist() == expected
    assert read("a b c\n" + content).frame.to_numpy().tolist() == expected
    mixed = content.replace("  south", "\tsouth")
    assert read(mixed, header=0, separator="space").frame.to_numpy().tolist() == expected
    tabbed = read('18.0   8\t"a b"\n15.5   6\t"c d e"\n', header=0).frame
    assert tabbed.to_numpy().tolist() == [[18, 8, "a b"], [15.5, 6, "c d e"]]
    assert list(read("full name\nAnn Lee\nBo Chan\n").frame) == ["full name"]


@pytest.mark.parametrize("filename", ["t.arff", "table.csv"])
def test_arff_is_refused_by_name(read, filename):
    with pytest.raises(InvalidInput, match="ARFF files are not read"):
        read("% one, two\n\n@RELATION r\n@attribute x real\n@data\n1\n", filename)


@pytest.mark.parametrize(("module", "suffix"), [(gzip, "gz"), (bz2, "bz2"), (lzma, "xz")])
def test_a_compressed_file_is_read_within_the_limit(read, monkeypatch, module, suffix):
    for content in (b"x;y\n1;a\n2;b\n", parquet(x=[1, 2], y=["a", "b"])):
        frame = read(module.compress(content), f"t.{suffix}").frame
        assert frame.to_dict("list") == {"x": [1, 2], "y": ["a", "b"]}
    monkeypatch.setenv("TENFOLD_TABLE_LIMIT", "50kB")
    with pytest.raises(TooLarge, match="limit is 50,000"):
        read(module.compress(b"x\n" + b"\n" * 60_000), f"t.csv.{suffix}")


def test_sparks_timestamps_keep_their_dates(read):
    days = [datetime(1, 1, 1), datetime(2024, 5, 6, 7, 8, 9), datetime(9999, 12, 31)]
    table = pa.table({"ends": pa.array(days, pa.timestamp("us"))})
    pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=True)
    assert read(file.getvalue()).frame["ends"].to_numpy().tolist() == days


BODY = "name,size,cost\nAnn Lee,1,10\nBob,2,30\nCy,3,50\nDi,4,90\n"


@pytest.mark.parametrize("last", ["Eve,,", "Eve Fox,,", "Average,7,8", "Total,1,5"])
def test_a_last_row_that_may_be_data_is_kept(read, last):
    table = read(BODY + last)
    assert table.frame["name"].iloc[-1] == last.partition(",")[0]
    assert ("--skip 6" in str(table.info.notes)) == last[-1].isdigit()


@pytest.mark.parametrize("last", ["Total,10,180", "Average,,45", "Figures from the survey,,"])
def test_a_last_row_that_cannot_be_data_is_left_out_with_a_note(read, last):
    info = read(BODY + last).info
    assert info.rows == 4
    assert info.notes[0].startswith("Left out line 6")


def test_parquet_has_no_row_of_totals(read):
    assert read(parquet(a=[1, 1, 1, 1, 4], b=[2, 2, 2, 2, 8])).info.rows == 5


def test_a_nameless_column_of_measurements_is_kept(read):
    assert read("a,,b\nx,17,1\ny,4,2\nz,9,3\n").frame["column_2"].tolist() == [17, 4, 9]


def test_digits_that_parquet_stores_as_text_become_numbers_with_a_note(read):
    assert "--text code" in read(parquet(code=["10", "20"])).info.notes[0]


def test_two_digit_years_that_land_far_ahead_are_reported(read):
    assert "2040 to 2068" in read("born,n\n31/01/55,1\n").info.notes[0]
    assert read("born,due\n31/01/24,31/01/2055\n").info.notes == []


def test_notes_quote_no_cell(read):
    rows = "".join(f"{n} secrets,{'Secret' if n else 'secret'},{n}\n" for n in range(20))
    notes = read("Secret title\na,b,c\n" + rows + "A long secret remark,,\nsecret\n").info.notes
    assert len(notes) == 5
    assert "secret" not in str(notes).lower()


def test_the_operators_limit_is_checked_before_any_value_is_read(read, monkeypatch):
    content = bytearray(parquet(**{f"f{n}": np.zeros(10_000, bool) for n in range(20)}))
    content[4:200] = bytes(196)
    with pytest.raises(InvalidInput, match="cannot be read as Parquet"):
        read(bytes(content))
    monkeypatch.setenv("TENFOLD_TABLE_LIMIT", "1MiB")
    with pytest.raises(TooLarge, match=r"1,600,000 bytes.*1,048,576.*TENFOLD_TABLE_LIMIT"):
        read(bytes(content))
    with pytest.raises(TooLarge, match="TENFOLD_TABLE_LIMIT"):
        read("a,b\n" + "0,1\n" * 70_000)
    monkeypatch.setenv("TENFOLD_TABLE_LIMIT", "plenty")
    with pytest.raises(InvalidInput, match="such as 4GiB"):
        read("a,b\n1,2\n")


def test_a_large_table_of_flags_takes_about_a_byte_a_cell(read, monkeypatch, tmp_path):
    flags = np.random.default_rng(0).integers(2, size=(100, 20_000))
    content = parquet(**{f"f{n}": column for n, column in enumerate(flags)})
    wide = read(content)
    monkeypatch.setattr(stored, "_LARGE_CELLS", 10**6)
    monkeypatch.setattr(stored, "_GROUP_CELLS", 400_000)
    tracemalloc.start()
    table = read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * flags.size
    assert table.info == wide.info
    save_table(table.frame, tmp_path / "stored")
    pd.testing.assert_frame_equal(load_table(tmp_path / "stored"), wide.frame)
    for_planning = load_table(tmp_path / "stored", small_integers=True)
    pd.testing.assert_frame_equal(for_planning, wide.frame.astype(np.int8))


@pytest.mark.parametrize(
    ("content", "given", "remembered"),
    [
        ("a,b\n1.5,2024-01-31\n", {"header": 1, "skip": [9], "text": ["b"]}, {}),
        ("a;b\n1,5;31/01/2024\n", {}, {"decimal": ",", "dates": "day-first"}),
        ("a\tb\n1,200.5\t1/31/24\n", {}, {"decimal": ".", "dates": "month-first"}),
        ("1:2\n", {"header": 0, "separator": ":", "missing": ["2"], "encoding": "cp1252"}, None),
    ],
)
def test_the_stored_table_holds_the_options_for_new_rows(
    read, tmp_path, content, given, remembered
):
    table = read(content, **given)
    save_table(table.frame, tmp_path / "stored", table.info.read)
    expected = ReadOptions(**(given if remembered is None else remembered))
    with pq.ParquetFile(tmp_path / "stored") as file:
        assert stored.stored_description(file) == (list(table.frame), expected)


@pytest.mark.parametrize("first", ["id,,\n", "id,,\nk,,\n", "id,note,,,\n"])
def test_a_header_with_blank_names_above_text_is_not_taken_for_a_title(read, first):
    width = first.split()[0].count(",") + 1
    body = "".join(",".join(f"{letter}{n}" for letter in "abcde"[:width]) + "\n" for n in range(9))
    with pytest.raises(InvalidInput, match=r"--header 1` or `--header [23]"):
        read(first + body)
    assert len(read(first + body, header=1).frame) == 8 + first.count("\n")


def test_a_title_above_names_of_categories_is_left_out(read):
    body = "".join(f"n{n},{'red' if n % 2 else 'blue'},t{n}\n" for n in range(9))
    assert list(read("Our survey,,\nname,colour,text\n" + body).frame) == ["name", "colour", "text"]


@pytest.mark.parametrize(
    ("last", "rows"), [("Total,20,0", 4), ("Total,27,1", 4), ("Total,60,0.4", 3), ("Mean,20,9", 3)]
)
def test_a_last_row_is_data_if_it_matches_a_column_by_chance(read, last, rows):
    assert len(read(f"firm,sales,y\nShell,10,1\nBP,20,0\nEni,30,0\n{last}\n").frame) == rows
