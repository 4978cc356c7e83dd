"""Filled sheets that raters kept as workbooks."""

import pandas as pd


def test_each_sheet_of_a_workbook_is_a_rater(study, tmp_path):
    study.sample(size=6, scale="1-5")
    filled = study.filled(lambda *_: 3)
    raters = {
        name: [line | {"overall (1 to 5)": 1 + (i * step) % 5} for i, line in enumerate(filled)]
        for name, step in (("ann", 1), ("bob", 2))
    }
    with pd.ExcelWriter(tmp_path / "all.xlsx") as book:
        pd.DataFrame({"Read me": ["Rate each item."]}).to_excel(book, sheet_name="notes", index=False)
        for name, lines in raters.items():
            pd.DataFrame(lines).to_excel(book, sheet_name=name, index=False, startrow=2)
    (tmp_path / "books").mkdir()
    (tmp_path / "books" / "~$ann.xlsx").write_bytes(b"a lock file")
    for name, lines in raters.items():
        pd.DataFrame(lines).to_excel(tmp_path / "books" / f"{name}.xlsx", index=False)

    def result(*sheets):
        found = study.score(*sheets).to_dict()
        return {name: value for name, value in found.items() if name not in ("raters", "warnings")}

    expected = result(*(study.save(f"{name}.csv", lines) for name, lines in raters.items()))
    assert result(tmp_path / "all.xlsx") == result(tmp_path / "books") == expected
