"""The directory, reviews and the report back, through the commands, on a simulated system."""

import json
from datetime import timedelta

import pandas as pd
import pytest

from monitor.core.clock import utc_now
from monitor.core.users import Role, User
from monitor.errors import MonitorError
from monitor.store.reviews import list_steps
from monitor.supervision.directory import clear_moves, matching
from monitor.supervision.reviews import record_step
from tests.briefing.helpers import report
from tests.vulnerability.helpers import system, weakened, with_shares, write

YESTERDAY = (utc_now() - timedelta(days=1)).date()
LAST = "2011Q2"
SETTINGS = "vulnerability.listed_share = 0.2\n"


def filings():
    """B01 to B05 are weak. In the last quarter each meets its own fate, and B06 falls ill."""
    sheets = weakened(system(40, 6), ["B01", "B02", "B03", "B04", "B05"])
    sheets["state"] = sheets["bank"].map(lambda bank: "GA" if bank < "B10" else "TX")
    sheets.loc[sheets["bank"].isin(["B02", "B20"]), "name"] = "First State Bank"
    sheets = weakened(sheets, ["B06"], since=LAST)
    is_last = sheets["period"] == LAST
    sheets.loc[is_last & (sheets["net_income"] < 0), "net_income"] *= 2  # it is to date
    sheets = with_shares(sheets, is_last & (sheets["bank"] == "B02"), noncurrent_loans=0.14)
    sound = {"equity": 0.09, "noncurrent_loans": 0.02, "net_income": 0.005}
    sheets = with_shares(sheets, is_last & (sheets["bank"] == "B03"), **sound)
    return sheets[~(is_last & sheets["bank"].isin(["B01", "B04", "B30"]))].round()


@pytest.fixture
def first_quarter(home, monitor):
    (home / "monitor.toml").write_text(SETTINGS)
    write(home, filings().query("period < @LAST"))
    monitor("refresh", "--known-at", "2011-06-01")


def load_next_quarter(home, monitor):
    write(home, filings().query("period == @LAST"), "next.csv")
    write(home, pd.DataFrame({"bank": ["B01"], "date": ["2011-06-10"]}), "failures.csv")
    deal = {"acquired": ["B04"], "acquirer": ["B10"], "period": [LAST]}
    write(home, pd.DataFrame(deal), "mergers.csv")
    monitor("refresh")


def by_bank(monitor, *arguments):
    rows = json.loads(monitor(*arguments, "--format", "json").stdout)
    return {row["bank"]: row for row in rows}


def add(monitor, bank, status, *options, note="Seen.", exits=0):
    arguments = ("reviews", "add", bank, "--status", status, "--note", note, *options)
    return monitor(*arguments, exits=exits)


def test_the_directory_lists_every_bank_with_its_fate_and_filters(first_quarter, home, monitor):
    load_next_quarter(home, monitor)
    assert len(by_bank(monitor, "banks")) == 37
    earlier = by_bank(monitor, "banks", "--period", "2011Q1")
    assert sorted(bank["rank"] for bank in earlier.values()) == [*range(1, 41)]
    fates = {id: bank["fate"] for id, bank in earlier.items() if bank["fate"] != "open"}
    assert fates == {"B01": "failed", "B04": "merged", "B30": "stopped filing"}
    filed = filings().query("period == '2011Q1' and bank == 'B07'").iloc[0]
    assert earlier["B07"]["capital"] == pytest.approx(filed.equity / filed.total_assets, abs=1e-6)
    for options, expected in {
        ("--place", "ga", "--below", "capital=0.06"): {"B02", "B05", "B06"},
        ("--name", "first state"): {"B02", "B20"},
        ("--all", "--fate", "merged"): {"B04"},
        ("--below", "rank=2"): {"B02"},
        ("--review", "escalated"): set(),
    }.items():
        assert set(by_bank(monitor, "banks", *options)) == expected
    assert "Filed: GA, TX" in monitor("banks", "--place", "Georgia", exits=1).stderr
    then = by_bank(monitor, "banks", "--as-of", "2011-06-05")
    assert {bank["fate"] for bank in then.values()} == {"open"}


def test_a_name_finds_first_the_largest_bank_that_bears_it():
    banks = {
        "name": ["Signature Bank", "Schwab Bank", "Signature Bank", "Other Bank"],
        "other_names": ["", "Schwab Signature Bank", "", ""],
        "total_assets": [2, 300, 110, 400],
    }
    assert list(matching(pd.DataFrame(banks), "signature", {}, {}, {}).index) == [2, 0, 1]


def test_two_quarters_of_reviews_and_what_the_next_edition_reports(first_quarter, home, monitor):
    ranks = {id: bank["rank"] for id, bank in by_bank(monitor, "banks").items()}
    assert set(by_bank(monitor, "banks", "--queue")) == {"B01", "B02", "B03", "B04", "B05"}
    add(monitor, "B01", "open", "--owner", "Ann", "--due", "2999-01-01")
    add(monitor, "B01", "escalated", note="<b>Capital plan</b> refused.")
    add(monitor, "B02", "explained")
    add(monitor, "B04", "open", "--due", YESTERDAY, note="Sale awaited.")
    add(monitor, "Bank 5", "explained", note="A known model.")
    banks = by_bank(monitor, "banks")
    assert {id: bank["rank"] for id, bank in banks.items()} == ranks
    assert set([*banks][3:5]) == {"B02", "B05"}
    assert [*by_bank(monitor, "banks", "--queue")] == ["B04", "B03"]
    monitor("editions", "draft")
    monitor("editions", "approve", 1)

    load_next_quarter(home, monitor)
    queue = {id: bank["queue"] for id, bank in by_bank(monitor, "banks", "--queue").items()}
    assert [*queue.items()] == [
        ("B04", "overdue"),
        ("B02", "worse since its review"),
        ("B06", "new on the list"),
        ("B01", "absent or gone"),
    ]
    banks, reviews = by_bank(monitor, "banks"), by_bank(monitor, "reviews")
    assert [banks[id]["review"] for id in ("B02", "B05", "B10")] == ["lapsed", "explained", "open"]
    assert (reviews["B01"]["owner"], reviews["B01"]["due"]) == ("Ann", "2999-01-01")
    assert set(by_bank(monitor, "reviews", "--bank", "B10")) == {"B04"}
    assert by_bank(monitor, "reviews", "--as-of", YESTERDAY) == {}

    told = "Since then 1 failed, 1 worsened, 1 changed little, 1 recovered and 1 merged. "
    named, masked = report(monitor, home), report(monitor, home, "--mask-names")
    for written in (named, masked):
        assert f"{told}Failed: Bank 1." in written.text
        assert "1 is escalated and 1 is overdue" in written.text
    reported = [row["bank"] for row in named.sheet("Report back")]
    assert reported == ["B01", "B02", "B05", "B03", "B04"]
    for secret in ("<b>Capital plan</b> refused.", "Sale awaited.", "from 9.0% to 14%", "B02"):
        assert secret in named.text and secret not in masked.everything


def test_a_listed_bank_that_is_held_or_missing_stays_in_the_queue(first_quarter, home, monitor):
    last = filings().query("period == @LAST")
    last.loc[last["bank"] == "B05", "core_deposits"] //= 10
    write(home, last, "next.csv")
    monitor("refresh")
    queue = by_bank(monitor, "banks", "--queue")
    absent = {id: bank["fate"] for id, bank in queue.items() if bank["queue"] == "absent or gone"}
    assert absent == {"B01": "stopped filing", "B04": "stopped filing", "B05": "held"}


def test_an_explanation_never_hides_a_breach(home, monitor):
    minimum = '[filings.minimums]\n"equity / total_assets" = 0.06\n'
    (home / "monitor.toml").write_text(SETTINGS + minimum)
    write(home, filings().query("period < @LAST"))
    monitor("refresh")
    before = [*by_bank(monitor, "banks")]
    add(monitor, before[0], "explained")
    add(monitor, before[1], "escalated")
    assert [*by_bank(monitor, "banks")] == before
    queue = by_bank(monitor, "banks", "--queue")
    assert queue[before[0]]["queue"] == "in breach" and before[1] not in queue


def test_reviews_survive_a_rename_an_alias_and_a_backup(
    each_database, first_quarter, home, monitor, tmp_path
):
    add(monitor, "B05", "open", "--owner", "Ann", "--due", YESTERDAY, "--by", "Bo")
    add(monitor, "B05", "closed")
    write(home, pd.DataFrame({"id": ["LEI5"], "name": ["Five"], "alias": ["B05"]}), "entities.csv")
    monitor("refresh")
    monitor("datasets", "rename", "ours", "banks")
    monitor("backup", backup := tmp_path / "backup.zip")
    add(monitor, "B07", "open")
    monitor("restore", backup, "--replace")
    first, second = json.loads(monitor("reviews", "--history", "--format", "json").stdout)
    assert (first["author"], first["due"], first["status"]) == ("Bo", str(YESTERDAY), "open")
    assert [second[key] for key in ("dataset", "bank", "owner", "due")] == [
        *("banks", "LEI5", "Ann", None)
    ]


def test_a_step_that_is_unclear_or_not_allowed_is_refused(first_quarter, monitor, database):
    message = add(monitor, "First State Bank", "open", exits=1).stderr
    assert "B02 in ours (First State Bank, GA," in message and "B20" in message
    assert "No bank has" in add(monitor, "B99", "open", exits=1).stderr
    assert "note is empty" in add(monitor, "B02", "open", note=" ", exits=1).stderr
    reader = User("Ann", "page", frozenset({Role.READER}))
    step = {"status": "open", "note": "Seen.", "owner": None, "due": None}
    with pytest.raises(MonitorError, match="Only an analyst"):
        record_step(database, {}, "ours", "B02", reader, utc_now(), **step)
    with database.reading() as connection:
        assert list_steps(connection) == []


@pytest.mark.parametrize(
    ("then", "now", "worse"),
    [
        ({"capital": 0.07}, {"capital": 0.06}, ["capital from 7.0% to 6.0% of assets"]),
        ({"capital": 0.07}, {"capital": 0.065}, []),
        ({"capital": 0.3}, {"capital": 0.285}, []),
        ({"capital": 0.05, "rank": 70}, {"capital": 0.08, "rank": 1}, []),
        ({"return_on_assets": 0.06}, {"return_on_assets": 0.04}, []),
        ({"breach": 0}, {"breach": 1}, ["now below a legal minimum"]),
        ({"breach": 1}, {"breach": 1}, []),
    ],
)
def test_clearly_worse_rests_on_the_banks_own_figures(then, now, worse):
    assert list(clear_moves(then, now, worse=True)) == worse
