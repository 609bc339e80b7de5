"""On any cell, type and collation, an export gives the card's score or none: never another score."""

import itertools
import random
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sqlglot
from databases import by_powers, in_python

from lcpa import RiskScoreClassifier, Scorecard
from lcpa.card.conditions import Rule, Source

LEVELS = (
    "sharp",
    "sick",
    "Aa",
    "AA",
    "m",
    "Zürich",
    "Straße",
    "не курит",
    "北京",
    "한국",
    "1",
    "2.5",
    "a-b",
    "'quoted'",
)
OTHERS = (
    "dull",
    "Zurich",
    "Rich",
    "München",
    "курит",
    "Омск",
    "上海",
    "서울",
    "İzmir",
    "M",
    "1.0",
    "01",
    "ab",
)
MARKS = ("", "NA", "n/a", "Null", "?", "\u2013", "nä", "\\N", "Ref", "x")
NOISE = " \t\n\r\x0b\x1c\x01\x85\xa0\xad\u2003\u200b\u3000\ufeff\u0301."
LOOK_ALIKES = {
    "s": "\u017f",
    "i": "\u0130\u0131",
    "k": "\u212a",
    "a": "\uff41\xaa\U0001d41a",
    "1": "\uff11\xb9",
}
NUMBERS = (
    "5",
    "60",
    "4.5",
    "-7",
    "999",
    "0",
    "1",
    "1e1",
    ".5",
    "5.",
    "1e-5",
    "true",
    "No",
    "inf",
    "-Infinity",
)
AROUND_NUMBERS = (
    "%",
    " %",
    ">",
    "<",
    ">=",
    "\u2264",
    "+",
    "-",
    " ",
    ".",
    "e",
    "e-",
    "mg",
    "MG",
    "$",
    "_0",
    "5",
    "#",
)


def variants(text, nul):
    forms = [text, text.upper(), text.lower(), text.swapcase(), unicodedata.normalize("NFD", text)]
    forms += [text.replace(a, b, 1) for a, others in LOOK_ALIKES.items() for b in others]
    forms += [f"'{text}'", f"'{text.upper()}'", text.strip("'")]
    for mark in NOISE + "\0" * nul:
        forms += [text + mark, mark + text, text[:1] + mark + text[1:]]
    return forms


def percentages_and_limits():
    """A card, and the score of each cell."""
    source = Source("x", unit="%", censored=True, blanks=True)
    card = by_powers(Rule(source, "at_least", 5), Rule(source, "at_least", 60), Rule(source, "missing"))
    cells = {"4.5%": 0, "5 %": 1, "-7": 0, ">60%": 3, ">= 60": 3, "60+": 3, "<5%": 0, "≤4": 0, "NA": 4}
    cells |= dict.fromkeys([">59%", "<=5", "<6", "5 kg", "1-2", "%", "59+"])
    return card, cells


def odd_numbers():
    rng = random.Random(0)
    cells = [a + b for pair in itertools.product(NUMBERS, AROUND_NUMBERS) for a, b in (pair, pair[::-1])]
    for _ in range(600):
        parts = [rng.choice(NUMBERS), *rng.choices(AROUND_NUMBERS, k=rng.randint(2, 3))]
        cells.append("".join(rng.sample(parts, len(parts))))
    return [*cells, "1e5-3", "1.2.3e-5", "1e-", "--5", "1 5", "1%5"]


def category_card(**reading):
    source = Source("x", "text", LEVELS, blanks=True, missing=("ref", "X"), **reading)
    rules = [Rule(source, "equals", level) for level in LEVELS]
    return Scorecard([*range(1, len(rules) + 2)], 0, rules=[*rules, Rule(source, "missing")])


def number_card(**reading):
    source = Source("x", blanks=True, missing=("999", "ref", "X"), **reading)
    return by_powers(Rule(source, "at_least", 5), Rule(source, "above", 59), Rule(source, "missing"))


@pytest.fixture
def compare(database):
    """Requires the card's score or none in each row, and the score itself for the cells in `scored`."""

    def run(card, cells, scored=(), sql_type=None, stored=None, portable=True):
        table = pd.DataFrame({"x": pd.Series(cells, dtype=object)})
        expected = card.scores({"x": cells}, unseen="nan")
        if database is None:
            answers = {"python": in_python(card, table, "score")}
        else:
            table = table if stored is None else pd.DataFrame({"x": pd.Series(stored, dtype=object)})
            dialects = [database.dialect] + [None] * (portable and database.dialect != "mysql")
            answers = {
                name: database.select(card.to_sql(name, "score"), table, sql_type) for name in dialects
            }
        for name, answer in answers.items():
            rows = list(zip(cells, answer, expected.tolist(), strict=True))
            assert [row for row in rows if row[1] == row[1] != pytest.approx(row[2], rel=1e-14)] == [], name
            if name is not None:
                assert [row for row in rows if row[0] in scored and row[1] != row[1]] == [], name

    return run


def holds_nul(database):
    return database is None or database.dialect != "postgres"


@pytest.mark.parametrize("others", [False, True], ids=["fitted", "typed in"])
def test_categories(compare, database, others):
    cells = [form for text in LEVELS + OTHERS + MARKS for form in variants(text, holds_nul(database))]
    scored = [*LEVELS, "sharp\r", "\tsharp", "SICK", "ZÜRICH", "Zu\u0308rich", "NA", "REF", *OTHERS * others]
    compare(category_card(others=others), list(dict.fromkeys(cells)), scored)
    without_blanks = by_powers(Rule(Source("x", "text", ("sharp", "é"), others=others), "equals", "sharp"))
    compare(without_blanks, [None, *dict.fromkeys(cells), "É", "e\u0301"], ["sharp\r", "e\u0301"])


@pytest.mark.parametrize(
    "reading",
    [{}, {"unit": "%", "censored": True}, {"unit": "mg"}, {"infinite": True}, {"others": True}],
    ids=str,
)
def test_text_among_numbers(compare, database, reading):
    cells = [
        *odd_numbers(),
        *(form for text in ("5", *MARKS) for form in variants(text, holds_nul(database))),
    ]
    scored = [
        "5",
        "5\r",
        "NA",
        "Ref",
        "5" + reading.get("unit", ""),
        *["inf", "-Infinity"] * ("infinite" in reading),
    ]
    # Without a dialect, a threshold on text is an error except in SQLite.
    portable = "unit" in reading or (database and database.dialect == "sqlite")
    compare(number_card(**reading), list(dict.fromkeys([*NUMBERS, *cells])), scored, portable=portable)


def test_text_in_a_plain_column(compare):
    compare(Scorecard([3], 0, 1.0, ["x"]), [*NUMBERS, *odd_numbers()], ["4.5", "true"])


COLLATIONS = {
    "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    "duckdb": [f"TEXT COLLATE {name}" for name in ("NOCASE", "NOACCENT", "NOCASE.NOACCENT", "NFC", "de")],
    "postgres": ["TEXT COLLATE loose", 'TEXT COLLATE "tr-x-icu"', "CHAR(20)"],
    "mysql": [f"TEXT COLLATE utf8mb4_{name}_ci" for name in ("unicode", "turkish")] + ["TEXT CHARSET utf16"],
}


@pytest.mark.parametrize("others", [False, True], ids=["fitted", "typed in"])
def test_collations(compare, database, others):
    if database is None:
        pytest.skip("Python has none")
    if database.dialect == "postgres":
        options = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
        database.run(f"CREATE COLLATION IF NOT EXISTS loose ({options})")
    cells = [
        *LEVELS,
        *OTHERS,
        *MARKS,
        "aA",
        "SICK",
        "shärp",
        "sharp\u200b",
        "sharp\x01",
        "Strasse",
        "5 mg",
        "5 MG",
    ]
    for sql_type in COLLATIONS[database.dialect]:
        compare(category_card(others=others), cells, [*LEVELS, "SICK"], sql_type)
        compare(number_card(unit="mg", others=others), cells, ["5 mg", "NA"], sql_type)


def test_a_default_collation(compare, database):
    if database is None or database.dialect != "duckdb":
        pytest.skip("only DuckDB has one for the session")
    try:
        for name in ("nocase", "noaccent"):
            database.run(f"SET default_collation = '{name}'")
            compare(category_card(others=True), [*LEVELS, *OTHERS, "aA", "shärp"], LEVELS)
            compare(number_card(unit="mg"), ["5 mg", "5 MG", "5 mĝ", "nä"], ["5 mg"])
    finally:
        database.run("RESET default_collation")


def cards_of_numbers():
    codes = Source("x", levels=(0.0, 1.0, 30.0))
    return [
        Scorecard([3], 0, 1.0, ["x"]),
        number_card(),
        number_card(unit="%", censored=True),
        by_powers(Rule(codes, "equals", 1.0), Rule(codes, "equals", 30.0)),
        category_card(),
        category_card(others=True),
    ]


def test_an_enum_is_read_by_its_text(compare, database):
    cells = ["60", "30", "1", "0"]
    sql_type = f"ENUM({', '.join(map(repr, cells))})"
    if database is None or database.dialect not in ("mysql", "duckdb"):
        pytest.skip("no ENUM of numbers can be read here")
    for card in cards_of_numbers():
        compare(card, cells, ["1"], sql_type, portable=False)


@pytest.mark.parametrize("single", [True, False])
def test_a_float_is_not_rounded(compare, database, single):
    cells = np.array([1, 1234567, 1.0000001, 4.9999995, 999.0001, 59.00001, 2.5], np.float32).tolist()
    if not single:
        cells = [1.0, 2.5, np.nextafter(5, 0).item(), np.nextafter(59, 60).item(), 1e20, 1e-7]
    dialect = database and database.dialect
    sql_type = "DOUBLE PRECISION" if not single else "FLOAT" if dialect == "mysql" else "REAL"
    # PostgreSQL gives the text of a REAL, which is the shortest decimal that stands for it.
    for card in cards_of_numbers()[single and dialect == "postgres" :]:
        compare(card, cells, [1.0], sql_type, portable=not single)


@pytest.mark.parametrize("sql_type", ["DECIMAL(5, 2)", "DECIMAL(1)", "BIT(1)"])
def test_decimals_and_bits_are_booleans(database, sql_type):
    dialect = database and database.dialect
    if sql_type == "BIT(1)" and dialect not in ("mysql", "postgres"):
        pytest.skip("no such type here")
    rules = [
        Rule(Source("x", "boolean", ("no", "yes"))),
        Rule(Source("x", levels=(0.0, 1.0)), "equals", 1.0),
        Rule(Source("x", "text", ("0", "1", "2+")), "equals", "1"),
    ]
    for card in [Scorecard([1], 0, 1.0, ["x"]), *map(by_powers, rules)]:
        if database is None:
            assert in_python(card, pd.DataFrame({"x": [Decimal("1.00"), Decimal("0.00")]}), "score") == [1, 0]
            continue
        table = pd.DataFrame({"x": ["1", "0"] if dialect == "postgres" else [1, 0]})
        for name in [dialect] + [None] * (dialect != "mysql"):
            assert database.select(card.to_sql(name, "score"), table, sql_type) == [1, 0]


def test_infinity_scores_only_where_training_had_it(compare, database):
    if database and database.dialect == "mysql":
        pytest.skip("MySQL cannot store it")
    for infinite in (True, False):
        cells = [np.inf, -np.inf, 5.0]
        compare(number_card(infinite=infinite), cells, cells if infinite else [5.0], "DOUBLE PRECISION")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "values",
    [
        ["<20", "20-39", "40 to 59", "60+"],
        ["'low'", "'mid'", "'high'", "'top'"],
        [*map(str, range(12)), "inf"],
        [*map(str, range(12)), "Refused"],
    ],
    ids=["ranges", "quotes", "infinity", "a word for a blank"],
)
def test_columns_as_a_fit_reads_them(compare, database, values):
    rng = np.random.default_rng(0)
    places = rng.integers(0, len(values), 600)
    y = 6 * places / len(values) + rng.logistic(size=600) > 3
    table = pd.DataFrame({"x": np.array(values, dtype=object)[places]})
    card = RiskScoreClassifier(binarize=True, max_size=3, certify=False).fit(table, y).scorecard_
    cells = dict.fromkeys(form for text in values for form in variants(text, nul=False))
    assert card.size > 0
    compare(card, list(cells), values, portable=card.used_rules[0].source.kind != "number")


def test_a_row_of_constants(database, card):
    """PostgreSQL works out constant expressions early, even in a branch that is not taken."""
    if database is None:
        pytest.skip("not a database")
    row = "SELECT 72 AS age, 'sharp' AS pain, 250 AS chol, 'yes' AS smoker"
    assert database.run(f"SELECT {card.to_sql(database.dialect, 'score')} FROM ({row}) AS t")[0][0] == 8


@pytest.mark.parametrize(
    ("dialect", "needed"),
    [
        ("tsql", ["NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2", "N'Zürich'"]),
        ("oracle", ["NLSSORT(UNISTR('Z\\00FCrich'), 'NLS_SORT=BINARY')", "BINARY_DOUBLE"]),
    ],
)
def test_dialects_that_cannot_run_here_ask_for_exact_comparisons(dialect, needed):
    written = [card.to_sql(dialect, "score") for card in cards_of_numbers()]
    assert all(sqlglot.parse_one(query, read=dialect) for query in written)
    assert all(part in written[-1] for part in needed)
    assert dialect == "tsql" or all(query.isascii() and "CLOB" not in query for query in written)
