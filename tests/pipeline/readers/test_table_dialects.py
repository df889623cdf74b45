"""Tables as their specifications allow them, and as other programs write them."""

import re
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from pipeline.errors import DataWarning
from pipeline.params.labels import TableFormat
from pipeline.readers.tables.read import read_table


def workbook(path):
    book = openpyxl.Workbook()
    for title, code in (("old", 9), ("new", 7)):
        sheet = book.create_sheet(title)
        for row in (["file", "code"], ["a.jpg", code]):
            sheet.append(row)
        sheet["B2"].number_format = "000"
    book.remove(book["Sheet"])
    book["old"].sheet_state, book.active = "hidden", 1
    book.save(path)
    return path


@pytest.mark.parametrize("wanted", [[], ["code"]])
def test_the_visible_sheet_wins(tmp_path, wanted):
    path = workbook(tmp_path / "t.xlsx")
    with pytest.warns(DataWarning, match="only 'new' was read"):
        assert read_table(path, None, wanted).text("code").tolist() == ["007"]
    assert read_table(path, TableFormat(sheet="old")).text("code").tolist() == ["009"]


def test_strict_ooxml_and_an_xlsx_named_xls_keep_their_number_formats(tmp_path):
    usual = rb"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/"
    with (
        ZipFile(workbook(tmp_path / "t.xls")) as source,
        ZipFile(tmp_path / "s.xlsx", "w") as strict,
    ):
        for name in source.namelist():
            strict.writestr(
                name, re.sub(usual, rb"http://purl.oclc.org/ooxml/\1/", source.read(name))
            )
    for name in ("t.xls", "s.xlsx"):
        assert read_table(tmp_path / name, TableFormat(sheet="new")).text("code").tolist() == [
            "007"
        ]


def test_an_xls_named_xlsx(tmp_path):
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    sheet = book.add_sheet("labels")
    for place, text in enumerate(["file", "kind", "a.jpg", "hat"]):
        sheet.write(*divmod(place, 2), text)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").text("kind").tolist() == ["hat"]


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 2), pa.large_list(pa.float64())]
)
def test_a_parquet_list_column_with_arrow_types(tmp_path, kind):
    vectors = pd.Series([[1, 2], [3, 4]], dtype=pd.ArrowDtype(kind))
    pd.DataFrame({"id": ["p", "q"], "v": vectors}).set_index("id").to_parquet(
        tmp_path / "t.parquet"
    )
    table = read_table(tmp_path / "t.parquet")
    assert table.numbers(table.find_all("v"), "").tolist() == [[1, 2], [3, 4]]
    assert table.text("id").tolist() == ["p", "q"]


@pytest.mark.parametrize("gap", [",", "\t", " ", ",\t"])
def test_arff_with_tabs_and_comments(tmp_path, gap):
    (tmp_path / "t.arff").write_text(
        "@relation\tthings\n@attribute\tx\tnumeric\t% in cm\n"
        "@attribute\tkind\t{'a %\tb', 50%} % two kinds\n@data % rows follow\n"
        f"1.5{gap}'a %\tb' % the first, isn't it\n2{gap}50%\n{{0\t3, 1\t50%}} % sparse\n"
    )
    table = read_table(tmp_path / "t.arff")
    assert table.numbers(["x"], "").ravel().tolist() == [1.5, 2, 3]
    assert table.text("kind").tolist() == ["a %\tb", "50%", "50%"]
