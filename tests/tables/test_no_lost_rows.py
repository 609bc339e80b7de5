"""Every case in a file is a row of the table, and nothing else is."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lcpa.front.tables import chunks, delimited, read_table


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_text(content, encoding="utf-8")
        return read_table(tmp_path / "t.csv", **options)

    return read


def spelled(table, name):
    cells = table.text(name)
    return [cells.texts[code] for code in cells.codes]


def test_zstandard_is_decoded_and_refused_if_cut_short(tmp_path):
    path = tmp_path / "t.csv.zst"
    with pa.CompressedOutputStream(str(path), "zstd") as file:
        file.write(("n,city\n" + "".join(f"{k},Zürich\n" for k in range(50_000))).encode("cp1252"))
    assert spelled(read_table(path, encoding="cp1252"), "city") == ["Zürich"] * 50_000
    whole = path.read_bytes()
    for size in (len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="t.csv.zst: cannot decompress"):
            read_table(path, encoding="cp1252")


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize(
    "marks", [{10: '"', 90: '"'}, {10: '"', 11: '"'}, {5: '"so', 60: '5"'}, {40: '"'}, {99: '"open'}], ids=str
)
def test_stray_quotes_swallow_no_rows(read, delimiter, position, marks):
    rows = [["a", "b", "c"]] + [[str(k), str(k % 3), str(k % 2)] for k in range(100)]
    for k in range(100):
        rows[k + 1][position] = marks.get(k, "ok")
    content = "".join(delimiter.join(row) + "\n" for row in rows)
    with pytest.raises(ValueError, match="quotes=False"):
        read(content)
    assert spelled(read(content, quotes=False), "abc"[position]) == [row[position] for row in rows[1:]]


def test_a_text_of_several_lines_is_one_cell(read):
    body = "n,note,y\n" + "1,ok,0\n2,ok,1\n" * 5
    assert spelled(read(body + '3,"Flat 2, High St\nLondon, UK",1\n'), "note")[-1].endswith("\nLondon, UK")
    doubtful = body + '3,"a,1\n4,b",1\n'
    with pytest.raises(ValueError, match="give quotes=True"):
        read(doubtful)
    assert spelled(read(doubtful, quotes=True), "note")[-1] == "a,1\n4,b"


@pytest.mark.parametrize(
    "last", ["Total knee,", "Total knee,61", "Total,70", "Total,", "Sum insured,170", "Mean,57"]
)
def test_a_last_row_that_can_be_a_case_is_one(read, last):
    table = read(f"procedure,age\nPartial hip,70\nPartial hip,50\nPartial knee,51\n{last}\n")
    assert table.shape == (4, 2) and not table.notices


@pytest.mark.parametrize("last", ["Total,171", "TOTAL (all wards),171", "Sum:,171\nAverage,42.75"])
def test_a_last_row_that_adds_up_the_others_is_not(read, last):
    table = read(f"procedure,age\nhip,70\nhip,50\nknee,51\nknee,0\n{last}\n")
    assert table["age"].tolist() == [70, 50, 51, 0] and "sums up" in table.notices[0]


@pytest.mark.parametrize(
    "second",
    [
        ",Basic plan,,Response",
        ",points,,",
        ",,Which?,Response",
        "Number,Rank it,Where?,Do you?\n{a},{b},{c},{d}",
    ],
)
def test_a_header_of_several_rows(read, second):
    body = "".join(f"{3000 + k},{k % 3},{'NS'[k % 2]},{['Yes', 'No'][k % 5 > 1]}\n" for k in range(120))
    table = read(f"id,rank,area,smokes\n{second}\n{body}", expect=["smokes"])
    assert table["rank"].tolist() == [k % 3 for k in range(120)] and "header" in table.notices[0]


def test_a_rare_first_case_is_no_header(read):
    body = "north,hip,No\nsouth,knee,Yes\n" * 200
    assert read(f"area,part,y\nwest,toe,No\n{body}").shape[0] == 401
    assert read(f"area,part,y\nwest,toe,Maybe\n{body}west,hip,No\n").shape[0] == 402


def test_joined_files_repeat_their_header(read):
    part = "\ufeffcolour,y\n" + "red,no\nblue,yes\n" * 20
    table = read(part * 3, expect=["y"])
    assert spelled(table, "y") == ["no", "yes"] * 60 and "2 row(s) that repeat the header" in table.notices[0]


CELLS = st.sampled_from(["1", "2.5", "", "x", "a,b", 'say "no"', "two\nlines", "\n\ngap\n\nend", "é"])


@given(st.lists(st.tuples(CELLS, CELLS, st.booleans()), min_size=1, max_size=40), st.integers(1, 60))
def test_blocks_may_end_anywhere(tmp_path_factory, rows, size):
    file = io.StringIO()
    lines = [["n", "a", "b"]] + [[k, "x", "x"] for k in range(35)]
    lines += [[k, a, b, *[""] * trailing] for k, (a, b, trailing) in enumerate(rows)]
    csv.writer(file).writerows(lines)
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes(file.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"BLOCK_CHARACTERS": size, "BLOCK_PER_COLUMN": 0, "HEAD_ROWS": 30}.items():
            patch.setattr(delimited, name, value)
        patch.setattr(chunks, "IN_MEMORY_BYTES", 300)
        table = read_table(path, quotes=True, expect=["n", "a"])
    assert np.array_equal(table["n"], [line[0] for line in lines[1:]])
    for position, name in ((1, "a"), (2, "b")):
        assert spelled(table, name) == [line[position].strip() for line in lines[1:]]


def test_an_inch_mark_does_not_end_a_block_within_quotes(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 50)
    monkeypatch.setattr(delimited, "BLOCK_PER_COLUMN", 0)
    table = read("size,note\n" + '5" wide,"one\ntwo\nthree"\n6,"four\nfive"\n' * 200)
    assert spelled(table, "note") == ["one\ntwo\nthree", "four\nfive"] * 200


def test_a_ragged_row_with_a_very_long_cell_is_kept(read):
    assert read("a,b\n" + "1,x\n" * 9 + f"2,{'x' * 200_000},\n3,x\n")["a"].tolist() == [1] * 9 + [2, 3]


def test_a_long_preamble_hides_no_column(read):
    body = "a,b,y\n" + "1,2,0\n" * 30
    assert list(read("# made, today\n" * 45 + body, expect=["y"])) == ["a", "b", "y"]
    with pytest.raises(ValueError, match="data row 1"):
        read("# made, today\n" * 40 + body[:24], expect=["y"])


def test_row_names_as_r_writes_them(read):
    table = read('"a" "b c"\n' + "".join(f'"{k}" {k % 3} "x y"\n' for k in range(1, 9)), expect=["a"])
    assert list(table) == ["column1", "a", "b c"] and table["a"].tolist() == [k % 3 for k in range(1, 9)]


def test_tabs_win_over_commas_unless_they_only_follow_them(read):
    assert list(read("name, in full\ty\n" + "Lee, Ann\t1\n" * 9)) == ["name, in full", "y"]
    assert read("a,\ty\n" + "1,\t2\n" * 9)["a"].tolist() == [1] * 9
