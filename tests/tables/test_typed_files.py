"""Parquet, SPSS, SAS, Stata and ARFF files."""

import gzip
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from lcpa.front.tables import read_table

FRAME = pd.DataFrame(
    {"age": [61.5, np.nan, 40, 99], "grade": [3, 1, 2, np.nan], "city": ["Zürich", "", "a", "a"]}
)
GRADES = {1: "mild", 2: "moderate", 3: "severe"}


def spelled(cells):
    return [cells.texts[code] for code in cells.codes]


def test_parquet_names_stay_as_they_are(tmp_path):
    names = ["Age", "age", "a.b", "a", "twin", "twin", "clash", "clash"]
    columns = [[k, k + 1] for k in (0, 1, 2, 3, 4, 4, 5, 6)]
    pq.write_table(pa.table(columns, names=names), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert [table[name][0] for name in list(table)[:5]] == [0, 1, 2, 3, 4] and list(table)[:2] == names[:2]
    with pytest.raises(ValueError, match="more than one column named 'clash'"):
        table["clash"]


def test_parquet_keeps_the_order_of_categories(tmp_path):
    grade = pd.Categorical(["severe", "mild", "moderate"], list(GRADES.values()), ordered=True)
    pd.DataFrame({"grade": grade}).to_parquet(tmp_path / "t.parquet")
    column = read_table(tmp_path / "t.parquet")["grade"]
    assert column.ordered and list(column.texts) == list(GRADES.values())


@pytest.mark.parametrize(("suffix", "write"), [("sav", pyreadstat.write_sav), ("DTA", pyreadstat.write_dta)])
def test_value_labels(tmp_path, suffix, write):
    write(FRAME, tmp_path / f"t.{suffix}", variable_value_labels={"grade": GRADES, "age": {99: "refused"}})
    table = read_table(tmp_path / f"t.{suffix}")
    assert spelled(table["grade"]) == ["severe", "mild", "moderate", ""] and not table["grade"].ordered
    assert spelled(table["city"]) == FRAME.city.tolist()
    assert np.array_equal(table["age"], FRAME.age, equal_nan=True) and "99 = refused" in table.notices[0]


def test_spss_declares_order_and_missing_values(tmp_path):
    about = {"variable_measure": {"grade": "ordinal"}, "missing_ranges": {"age": [99]}}
    pyreadstat.write_sav(FRAME, tmp_path / "t.sav", variable_value_labels={"grade": GRADES}, **about)
    table = read_table(tmp_path / "t.sav")
    assert table["grade"].ordered and list(table["grade"].texts)[:3] == list(GRADES.values())
    assert np.isnan(table["age"]).tolist() == [False, True, False, True]


def test_stata_single_precision_stays_single(tmp_path):
    pd.DataFrame({"v": np.float32([0.7, 0.1])}).to_stata(tmp_path / "t.dta", write_index=False)
    assert read_table(tmp_path / "t.dta")["v"].dtype == np.float32


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(FRAME, tmp_path / "t.xpt")
    assert np.array_equal(read_table(tmp_path / "t.xpt")["age"], FRAME.age, equal_nan=True)


def test_sas_labels_come_from_the_catalogue_beside_the_data(tmp_path, monkeypatch):
    pyreadstat.write_sas7bdat(FRAME, tmp_path / "t.sas7bdat", variable_format={"grade": "GRADE"})
    assert read_table(tmp_path / "t.sas7bdat")["grade"][0] == 3
    (tmp_path / "formats.sas7bcat").touch()  # no library writes catalogues, so this one is simulated
    catalogue = SimpleNamespace(value_labels={"GRADE": GRADES})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path, **options: ({}, catalogue))
    assert spelled(read_table(tmp_path / "t.sas7bdat")["grade"]) == ["severe", "mild", "moderate", ""]


ARFF = "% a note\n@relation t\n@attribute 'the age' real\n@attribute ward {1,2,'no ward'}\n@data\n"


@pytest.mark.parametrize(("name", "pack"), [("t.arff", bytes), ("t.ARFF.gz", gzip.compress)])
def test_arff(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(f"{ARFF}61.5,'no ward'\n?,2\n40,?\n".encode()))
    table = read_table(tmp_path / name)
    assert np.array_equal(table["the age"], [61.5, np.nan, 40], equal_nan=True)
    assert spelled(table["ward"]) == ["no ward", "2", "?"] and table["ward"].categorical


@pytest.mark.parametrize("rows", ["1\n", "{0 1}\n", "1,3\n"])
def test_a_faulty_arff_row_is_refused(tmp_path, rows):
    (tmp_path / "t.arff").write_text(ARFF + "1,2\n" + rows)
    with pytest.raises(ValueError, match="t.arff: cannot read it as ARFF"):
        read_table(tmp_path / "t.arff")


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "xpt", "parquet"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, suffix):
    path, frame = (
        tmp_path / f"t.{suffix}",
        pd.DataFrame(np.random.default_rng(0).random((5000, 3)), columns=list("abc")),
    )
    if suffix == "parquet":
        frame.to_parquet(path)
    else:
        getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")(frame, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 3])
    with pytest.raises(ValueError, match=f"t.{suffix}: "):
        read_table(path)
