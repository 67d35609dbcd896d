"""Reading plain lines in bulk gives what reading them one at a time does."""

import random

import pytest

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_ml.tables import TrainingFormat, lines
from tenfold_ml.tables.cells import Block
from tenfold_ml.tables.formats import open_cells

ODD_LINES = [
    *("", " ", ",,", "\t,\u3000,\x1c", '"","",""', "size,town,note", '"size",town,note'),
    *("a remark", "1,2", "1,2,3,", "1,2,3,4", "1, Oslo,x", '1, "a,b",x', '1," a",x', ",,x"),
    *('1,"a,b","say ""x"""', '1,"Great" film,x', '1,5" nail,x', '1,"two\nlines",x', '1,"open,x'),
    *("\ufeff1,a,b", "1,a\0b,c", "1,a\rb,c", "1,é\x85,\u2028", "1,\\,x", f"1,{'x' * 140_000},y"),
]
NEW_ROWS = TrainingFormat({"size": "number", "town": "text"})


def cells_of(path, options, training):
    try:
        with open_cells(path, "t.csv", ReadOptions(**options), training) as cells:
            columns = [cells.column(index).to_pylist() for index in range(len(cells.names))]
            return cells.names, columns, cells.lines.tolist(), cells.notes
    except InvalidInput as error:
        return str(error)


@pytest.mark.parametrize("odd", ODD_LINES, ids=lambda line: ascii(line[:20]))
def test_an_odd_line_anywhere_is_read_as_it_is_alone(odd, tmp_path, monkeypatch):
    rng, path = random.Random(odd), tmp_path / "t.csv"
    for at in 100, 101, 102, rng.randrange(103, 160), 161:
        rows = ["size,town,note", *(f"{n / 4},New York,n{n}" for n in range(160))]
        rows.insert(at, odd)
        end, separator = rng.choice(["\n", "\r\n", "\r"]), rng.choice(",,;\t|")
        text = end.join(rows).replace(",", separator) + rng.choice(["", end])
        options = rng.choice([{}, {}, {"quote": "none"}, {"header": 1}, {"skip": [130]}])
        path.write_bytes(text.encode())
        for training in None, NEW_ROWS:
            monkeypatch.setattr(lines, "_MAX_BLOCK_COLUMNS", 0)
            expected = cells_of(path, options, training)
            monkeypatch.setattr(lines, "_MAX_BLOCK_COLUMNS", 3)
            monkeypatch.setattr(lines, "_BLOCK_CHARACTERS", rng.choice([1, 18, 200, 10**6]))
            assert cells_of(path, options, training) == expected


@pytest.mark.parametrize("row", ["{},New York\n", '{},"Oslo, Norway"\r\n'])
def test_a_clean_file_is_read_in_bulk_below_its_head(row, read, monkeypatch):
    sizes = []

    def noting(first_line, columns):
        sizes.append(len(columns[0]))
        return Block(first_line, columns)

    monkeypatch.setattr(lines, "Block", noting)
    table = read("size,town\n" + "".join(map(row.format, range(1_000))))
    assert table.frame["size"].tolist() == list(range(1_000))
    assert sizes == [901]
