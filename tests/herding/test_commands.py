import io
import json
import re
import tomllib
from datetime import date

import pandas as pd

from monitor.analyses.herding import HerdingSettings, analyse
from monitor.demo import herding as demo
from monitor.demo.timeline import BOOM_START, BUST_END, BUST_START, LEADERS, Timeline
from monitor.kinds import Kind
from monitor.sources.reading import read
from monitor.store.alerts import all_episodes
from tests.herding.helpers import fired, herd, merged, rows, shifted, system, write_template


def exported(monitor, pattern):
    return pd.read_csv(io.StringIO(monitor("export", pattern).stdout))


def test_planted_herding_raises_the_build_up_alert_and_names_its_leader(monitor, home):
    folder = home / "inbox" / "balance-sheets" / "ours"
    sheets, deal = merged(herd(system()), "B00", "B01", "2005Q1")
    sheets.loc[sheets["bank"] == "B02", "cash"] *= 30
    write_template(sheets, folder / "filings.csv")
    deal.to_csv(folder / "mergers.csv", index=False)
    assert "B02" in monitor("refresh").stderr

    alerts = json.loads(monitor("alerts", "list", "--format", "json").stdout)
    (alert,) = (each for each in alerts if each["rule"].startswith("herding"))
    assert (alert["rule"], alert["subject"]) == ("herding-build-up", "commercial/funding")
    shown = monitor("alerts", "show", alert["id"]).stdout
    leaders = exported(monitor, "herding.leader").query("period == '2006Q4'")
    assert leaders.loc[leaders["value"].idxmax(), "label"] == "Bank 7"
    assert "Bank 7" in shown
    movers = exported(monitor, "herding.wholesale_mover").query("period == '2006Q4'")
    assert re.search(r"Bank \d+", shown)[0] == movers.loc[movers["value"].idxmax(), "label"]
    assert "core deposits" in shown
    assert exported(monitor, "herding.asset_group")["subject"].nunique() == 19
    assert len(exported(monitor, "herding.pro_forma_energy"))


def test_a_lasting_switch_is_never_called_over(monitor, home, database):
    sheets, folder = system(), home / "inbox" / "balance-sheets" / "ours"
    has_moved = (sheets["bank"] == "B04") & (sheets["period"] >= "2005Q1")
    sheets = shifted(sheets, {"core_deposits": -1, "non_core_deposits": 1}, 0.3 * has_moved)
    for last in ("2005Q4", "2006Q1"):
        write_template(sheets[sheets["period"] <= last], folder / "filings.csv")
        monitor("refresh")
    with database.reading() as connection:
        [switch] = (e for e in all_episodes(connection) if e.rule == "herding-lasting-switch")
    assert switch.ending == "It is no longer news."


def test_a_calibration_stays_frozen_until_it_is_run_again(monitor, home):
    (home / "monitor.toml").write_text("[herding.annealing]\nsteps = 200\nchains = 1\n")
    sheets, folder = system(8, 3), home / "inbox" / "balance-sheets" / "ours"
    write_template(sheets.query("period < '2004Q3'"), folder / "first.csv")
    monitor("refresh")
    monitor("calibrate", "herding")
    write_template(sheets.query("period == '2004Q3'"), folder / "second.csv")
    monitor("refresh")
    assert set(exported(monitor, "herding.calibration_objective")["period"]) == {"2004Q2"}
    assert exported(monitor, "herding.calibrated_energy")["period"].max() == "2004Q3"
    monitor("calibrate", "herding")
    monitor("refresh")
    assert set(exported(monitor, "herding.calibration_objective")["period"]) == {"2004Q3"}


def test_the_demo_tells_its_story(tmp_path):
    timeline = Timeline(date(2026, 3, 1))
    settings = HerdingSettings(**tomllib.loads(demo.write(tmp_path, timeline))["herding"])
    folder = tmp_path / "balance-sheets" / "simulated"
    sheets = read(folder / "balance-sheets.csv", Kind.BALANCE_SHEETS)
    mergers = read(folder / "mergers.csv", Kind.MERGERS).frame
    series = read(next((tmp_path / "series").iterdir()), Kind.SERIES).frame
    result = analyse(sheets.frame, mergers=mergers, series=series, settings=settings)
    assert sheets.notes == ()
    assert all(note.startswith("Balance-sheet herding covers") for note in result.notes)

    def when(name):
        raised = [each for each in fired(result) if each[:2] == (name, "commercial/funding")]
        return [timeline.quarters.index(period) for *_, period in raised]

    assert BOOM_START < when("herding-build-up")[0] < BUST_START
    assert when("herding-build-up")[-1] == len(timeline.quarters) - 1
    assert all(BUST_START <= quarter <= BUST_END + 4 for quarter in when("herding-unwinding"))
    assert when("herding-unwinding")
    leaders = rows(result, "leader").query(f"period == '{timeline.quarters[-1]}'")
    assert set(leaders[leaders["subject"].str.contains("funding")]["label"]) == set(LEADERS)
