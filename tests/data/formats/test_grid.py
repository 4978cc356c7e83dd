"""Workbooks, CSV and TSV: which rows are data, and what their cells hold."""

import zipfile

import openpyxl
import pandas as pd
import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data.formats import grid, lines
from tests.helpers.sample_rows import FRAME, ROWS, figures, warnings, workbook
from tests.helpers.scorer import saved, system


def test_a_workbook_with_a_title_notes_and_totals(tmp_path):
    rows = [row | {"id": i, "nll": 1.5 + i, "n_tokens": 3} for i, row in enumerate(ROWS)]
    rows[0]["prediction"] = "42"
    cells = [[None, *row.values()] for row in rows]
    cells[0][1] = 42
    sheet = [[None, "Model", "ours"], [], [None, *rows[0]], *cells, [], [None, "Total", None, None, 12, 12]]
    path = workbook(tmp_path / "a.xlsx", notes=[["Model", "ours"], ["Seed", 1]], results=sheet)
    assert system(path) == system(rows)
    assert "skipped row 9, which holds totals" in warnings(path)


def test_an_opendocument_sheet(tmp_path, clean):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = [ROWS[0].keys(), *(row.values() for row in ROWS)]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    assert figures(tmp_path / "a.ods") == clean


def test_merged_cells_belong_to_each_of_their_rows(tmp_path):
    pd.concat({"a": FRAME, "b": FRAME}, names=["system", "id"]).to_excel(tmp_path / "a.xlsx")
    assert [(each.name, each.rows) for each in mpc_eval.score(tmp_path / "a.xlsx").systems] == [
        ("a", 4),
        ("b", 4),
    ]


def test_a_workbook_with_a_far_cell_is_refused_unopened(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "prediction", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="XFD1000000"):
        system(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Total,,,9", 3),
        ("Mean,,,3.0\nSD,,,1", 3),
        (",Total,,9", 3),
        (",,,9", 3),
        ("Total,9", 3),
        ("4,,,9", 4),
        ("Max,,,9", 4),
        ("4,,,3", 4),
        ("4,Total,total,9", 4),
        ("4,Total,,7", 4),
        ("Total,a reply,,9", 4),
    ],
)
def test_only_totals_are_left_out(tmp_path, last, rows):
    text = f"id,prediction,reference,words\n1,a,a,2\n2,b,b,3\n3,c,d,4\n{last}\n"
    assert system(saved(tmp_path, "a.csv", text))["rows"] == rows


def test_sums_are_no_totals_where_the_replies_are_numbers(tmp_path):
    assert (
        system(saved(tmp_path, "a.csv", "task,prediction,reference\nadd,1,1\nadd,4,4\nsum,5,5\n"))["rows"]
        == 3
    )


def test_sheets_that_were_joined_with_their_headers(tmp_path, clean):
    assert (
        figures(saved(tmp_path, "a.csv", FRAME[:2].to_csv(index=False) + FRAME[2:].to_csv(index=False)))
        == clean
    )


@pytest.mark.parametrize("block", [20, 1 << 22])
def test_stray_quotes_merge_no_rows_in_any_block(tmp_path, monkeypatch, block):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", max(block, 60))
    monkeypatch.setattr(grid, "BLOCK_CHARACTERS", block)
    replies = ['"so"', *["fine"] * 40, '"i never', "ok", 'of 15"', "yes"]
    text = "Run 7\nprediction\treference\n" + "".join(f"{reply}\tso ok\n" for reply in replies)
    assert system(saved(tmp_path, "a.tsv", text)) == system(replies, references=["so ok"] * len(replies))


def test_decimal_commas_where_they_cannot_be_thousands(tmp_path):
    text = "prediction\tnll\tn_tokens\na\t1,250\t2\n"
    expected = [
        {"prediction": "a", "nll": 1.25, "n_tokens": 2},
        {"prediction": "b", "nll": 2.5, "n_tokens": 1},
    ]
    assert system(saved(tmp_path, "a.tsv", text + "b\t2,5\t1\n")) == system(expected)
    with pytest.raises(InputError, match="decimal point"):
        system(saved(tmp_path, "a.tsv", text))
