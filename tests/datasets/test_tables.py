import csv
import io
import random
import unicodedata

import duckdb
import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from pandas.testing import assert_frame_equal

import xaikit as xk
from xaikit.tables import limits

PLAIN = "age,income,city,ok\n34,52000.5,Köln,yes\n41,1200.25,Oslo,no\n29,,Oslo,yes\n58,-150.125,Köln,no\n"
TABLE = pd.DataFrame(
    {
        "age": [34, 41, 29, 58],
        "income": [52000.5, 1200.25, np.nan, -150.125],
        "city": ["Köln", "Oslo", "Oslo", "Köln"],
        "ok": ["yes", "no", "yes", "no"],
    }
)
SEMICOLONS = PLAIN.replace(",", ";")
COMMA_DECIMALS = SEMICOLONS.replace(".", ",")

SAVED_AS = {
    "plain": PLAIN,
    "bom": "\ufeff" + PLAIN,
    "cr": SEMICOLONS.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 2),
    "tabs": PLAIN.replace(",", "\t"),
    "quoted tabs": '"' + PLAIN.strip().replace(",", '"\t"').replace("\n", '"\n"') + '"',
    "pipes": PLAIN.replace(",", "|"),
    "decimal commas": COMMA_DECIMALS,
    "thousands points": COMMA_DECIMALS.replace("52000", "52.000"),
    "thousands spaces": COMMA_DECIMALS.replace("52000", "52\u202f000"),
    "thousands commas": PLAIN.replace("52000.5", '"52,000.5"'),
    "typographic minus": PLAIN.replace("-", "\u2212"),
    "stray spaces": PLAIN.replace(",", " , "),
    "title": "Loans, 2024\n\n" + COMMA_DECIMALS,
    "padded title": "Loans;;;\nExported;Monday;;\n;;;\n" + SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty rows": PLAIN.replace("no\n", "no\n\n  \n,,,\n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "units": PLAIN.replace("ok\n", "ok\nyears,EUR,,\n"),
    "totals": PLAIN + "Total,53050.625,,\n",
    "split accents": PLAIN.replace("Köln", unicodedata.normalize("NFD", "Köln"), 1),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return xk.read_table(path, **options)

    return read


def notes(table):
    return " ".join(table.attrs["assumptions"])


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(read, form):
    assert_frame_equal(read(SAVED_AS[form]), TABLE)


@pytest.mark.parametrize(
    ("form", "note"),
    [("title", "line 3"), ("units", "Line 2"), ("totals", "Line 6"), ("decimal commas", "decimal comma")],
)
def test_what_was_decided_is_noted(read, form, note):
    assert note in notes(read(SAVED_AS[form]))
    assert not notes(read(PLAIN))


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_come_back_exactly(read, seed):
    rng = random.Random(seed)
    sep = ",;\t|"[seed % 4]
    draws = {
        "count": lambda: rng.randint(-99, 9999),
        "measure": lambda: rng.gauss(0, 10.0 ** rng.randint(-8, 8)),
        "remark": lambda: rng.choice(["fine, thanks", 'say "hi"', "two\nlines", "a;b", "#1", "it's"]),
    }
    table = pd.DataFrame({name: [draw() for _ in range(250)] for name, draw in draws.items()})
    text = table.to_csv(index=False, sep=sep, decimal="," if sep == ";" else ".", quoting=csv.QUOTE_MINIMAL)
    assert_frame_equal(read(text), table, check_exact=True)


def test_decimal_commas_are_not_taken_for_separators(read):
    assert read("a;b;y\n1,5;2,5;0\n3,5;4,5;1\n").to_numpy().tolist() == [[1.5, 2.5, 0], [3.5, 4.5, 1]]


@pytest.mark.parametrize(
    ("content", "cause", "options", "first"),
    [
        ("a;y\n1.234;0\n2.500;1\n", "'1.234' in line 2.*--decimal", {"decimal": ","}, 1234),
        ('a,y\n"1,234",0\n"2,500",1\n', "'1,234' in line 2.*--decimal", {"decimal": "."}, 1234),
        ("a;y\nKöln;0\nOslo;1\n".encode("cp1252"), "not UTF-8.*--encoding", {"encoding": "cp1252"}, "Köln"),
        ("a\ty\nKöln\t0\nOslo\t1\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, "Köln"),
        ("a y\n1 0\n2 1\n", "only the column 'a y'.*--sep", {"sep": " "}, 1),
        ("g,g,g\na,b,y\n1,2,0\n", "duplicate column names: 'g'.*--skip-rows", {"skip_rows": 1}, 1),
        ("2020,2021,y\n1,2,0\n3,4,1\n", "holds numbers.*--skip-rows", {"skip_rows": 0}, 1),
        ("a,y\n1.5,0\n#DIV/0!,1\n", "'#DIV/0!' in line 3.*missing", {"missing": ["#DIV/0!"]}, 1.5),
        ("a,y\n1,0\n2,0\n3,0\n4,0\n5,0\nsix,1\n", "'six' in line 7", {"text": ["a"]}, "1"),
    ],
)
def test_an_ambiguous_file_names_the_cause_and_an_option_settles_it(read, content, cause, options, first):
    with pytest.raises(ValueError, match=cause):
        read(content)
    assert read(content, **options).iloc[0, 0] == first


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.234;0,5\n2.500;1,5\n")["a"].tolist() == [1234, 2500]
    assert read("a;b\n1.234;0.5\n2.500;1.5\n")["a"].tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "header but no rows"),
        ("a,b,c\n1,2,x\n3,4\n5,6,z\n", "Line 3.*2 of 3 cells"),
        ("a,b,c\n1,2\n3,4,y\n5,6,z\n", "Line 2.*2 of 3 cells"),
        ("a,b,c\n1,2,x\n3,4,y,9\n5,6,z\n", "Line 3.*4 of 3 cells"),
        ("a,,c,d\nw,x,y,z\nw,x,y,z\n", "Column 2 has a value in line 2, but no name"),
        ("a,,c\nw,x,y\nw,x,y\n", "Column 2 has a value in line 2, but no name"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Line 2 has a stray or unclosed quote"),
        ("a;b\n1,5;x\n2,5;y\n3.5;z\n", "'3.5' in line 4"),
    ],
)
def test_a_damaged_file_is_refused_rather_than_shortened(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_no_value_becomes_missing_or_changes_type_silently(read):
    table = read(
        "country,zip,account,kids,size,member,code\n"
        "NA,01234,12345678901234567890,0,NA,TRUE,1.5\nNone,20500,2,3+,2.5,false,1_0\n"
    )
    assert table.iloc[0].drop("size").tolist() == ["NA", "01234", "12345678901234567890", "0", True, "1.5"]
    assert table["country"][1] == "None"
    assert np.isnan(table["size"][0])
    for column in ["country", "zip", "account", "kids", "size", "code"]:
        assert repr(column) in notes(table)


def test_a_declared_missing_number_is_missing(read):
    assert read("a,y\n0.5,0\n-999,1\n", missing=[-999])["a"].isna().tolist() == [False, True]


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def test_excel_with_a_title_and_a_cover_sheet(read):
    rows = [["Loans"], [], list(TABLE), *TABLE.astype(object).where(TABLE.notna(), None).to_numpy().tolist()]
    content = workbook(cover=[["About"], ["Text"]], data=rows)
    with pytest.raises(ValueError, match="sheets 'cover', 'data'"):
        read(content, "book.XLSX")
    assert_frame_equal(read(content, "book.xlsx", sheet="data"), TABLE)


def test_excel_numbers_keep_their_value_beside_text_with_decimal_commas(read):
    table = read(workbook(data=[["a", "b"], [1.234, "0,5"], [2.125, "1,5"]]), "book.xlsx")
    assert table.to_numpy().tolist() == [[1.234, 0.5], [2.125, 1.5]]


def test_an_uncalculated_formula_is_not_read_as_missing(read):
    with pytest.raises(ValueError, match="B3 holds a formula"):
        read(workbook(data=[["a", "b"], [1, 2], [3, "=A3*2"]]), "book.xlsx")


def test_long_decimals_in_parquet_keep_their_digits(tmp_path):
    query = f"SELECT ({10**17} + range)::DECIMAL(18, 0) AS code, range::DECIMAL(18, 2) AS rate FROM range(2)"
    duckdb.sql(query).write_parquet(str(tmp_path / "t.parquet"))
    table = xk.read_table(tmp_path / "t.parquet")
    assert table.to_dict("list") == {"code": [str(10**17), str(10**17 + 1)], "rate": [0, 1]}
    assert "'code' was kept as text" in table.attrs["assumptions"][0]


def test_parquet_keeps_its_types_and_a_name_is_no_pattern(tmp_path):
    duckdb.sql("SELECT 1 AS other").write_parquet(str(tmp_path / "t1.parquet"))
    query = "SELECT * FROM (VALUES ('007', 0.1::FLOAT, 1), ('NA', 0.2::FLOAT, NULL)) AS t(code, rate, n)"
    duckdb.sql(query).write_parquet(str(tmp_path / "t[1].parquet"))
    table = xk.read_table(tmp_path / "t[1].parquet")
    assert table["code"].tolist() == ["007", "NA"]
    assert table["rate"].dtype == np.float32
    assert table["n"].isna().tolist() == [False, True]


@pytest.mark.parametrize(("name", "message"), [("t.xlsx", "Excel"), ("t.parquet", "Parquet"), ("t.xls", "Save t.xls")])
def test_a_file_that_is_not_what_it_claims(read, name, message):
    with pytest.raises(ValueError, match=message):
        read(PLAIN, name)


def test_limits(read):
    with pytest.raises(ValueError, match="2,000,000 rows"):
        read("a,b\n" + "1,2\n" * (limits.MAX_ROWS + 1))
    with pytest.raises(ValueError, match="2,000 columns"):
        read(",".join(f"c{i}" for i in range(limits.MAX_COLUMNS + 1)) + "\n", sep=",")
