import io
import re
from pathlib import Path

import pandas as pd
import pytest

import monitor as package
from monitor.errors import MonitorError
from tests.core.helpers import listed, loan_book, write, write_book
from tests.page.helpers import copy_into, trapped_demo

KEYS = ["period", "lender", "borrower"]


def amounts(loans):
    return {(*map(str, row[:3]),): row[3] for row in loans[[*KEYS, "amount"]].to_numpy().tolist()}


def test_frames_equal_the_files_and_the_commands_as_of_any_day(each_database, monitor, home):
    write_book(home, first := loan_book([2018]))
    monitor("refresh", "--known-at", "2019-04-01")
    write_book(home, both := loan_book([2018, 2019]))
    write(home / "inbox/series/a.csv", "series,period,value\nA,2020Q1,5\nB,2020Q1,6\n")
    monitor("refresh")

    with package.open(home) as store:
        for day, book in (("2019-04-01", first), (None, both)):
            printed = monitor("export", *(["--as-of", day] if day else []))
            assert ("entered later" in printed.stderr) == bool(day)
            text = io.StringIO(printed.stdout)
            export = pd.read_csv(text, dtype="str", keep_default_na=False, na_values={"value": ""})
            values = store.values(as_of=day)
            pd.testing.assert_frame_equal(values, export.astype({"value": float}))
            assert amounts(store.inputs("loans", as_of=day)) == amounts(book)
        assert store.values(as_of="2019-03-31").empty
        assert store.inputs("loans", "d", as_of=pd.Timestamp("2019-03-31")).empty
        assert store.inputs("series")["value"].tolist() == [5, 6]
        assert store.inputs("series", "B")["value"].tolist() == [6]
        assert store.runs()["id"].tolist() == [run["id"] for run in listed(monitor, "runs")]
        assert store.alerts()["rule"].tolist() == [
            a["rule"] for a in listed(monitor, "alerts", "list", "--all")
        ]

        whole = store.table("total/lenders", dataset="d")
        assert sorted(set(whole["period"])) == ["2018", "2019"]
        assert len(whole) == 2 * len(store.table("loans:2019/total/lenders"))
        for mistake, said in (
            (lambda: store.values(dataset="e"), "Stored are: d"),
            (lambda: store.inputs("loan"), "The kinds are"),
            (lambda: store.table("lender"), "no table"),
            (lambda: store.runs(as_of="30/06/2019"), "not a date"),
        ):
            with pytest.raises(MonitorError, match=said):
                mistake()


def test_a_mistyped_home_is_not_created(tmp_path):
    with pytest.raises(MonitorError, match="no database"):
        package.open(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_the_reference_pages_example_runs_and_writes_nothing(home, tmp_path_factory):
    copy_into(home, trapped_demo(tmp_path_factory.getbasetemp()))
    before = (home / "monitor.sqlite").read_bytes()
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    assert 0 < names["history"]["value_then"].count() < len(names["history"])
    assert names["lenders"]["period"].nunique() > 10 and len(names["firing"])
    assert names["filings"]["period"].nunique() == 80
    assert (home / "monitor.sqlite").read_bytes() == before
