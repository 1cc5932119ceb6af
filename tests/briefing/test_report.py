import re
from datetime import timedelta

import pandas as pd
import pytest

from monitor.core.clock import utc_now
from monitor.engine.bridge import Cause
from tests.briefing.helpers import Written, report, secret_book
from tests.core.helpers import exported, listed, loan_book, write, write_book
from tests.page.browsing import run_monitor
from tests.page.helpers import A_YEAR_AGO, TRAP

COMMENTARY = "Crowding <b>rose</b> & spread.\r\n\r\nWe advise caution in Zürich."


@pytest.fixture(scope="module")
def written(demo_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("briefing")
    (folder / "words.txt").write_text(COMMENTARY, encoding="utf-8-sig")
    run_monitor(demo_home, "report", "-o", folder / "b.html", "--commentary", folder / "words.txt")
    return Written.at(folder / "b.html")


def test_it_states_what_status_states(written, demo, monitor):
    status = listed(monitor, "status")
    keys = [(row["reading"], row["dataset"], row["period"]) for row in status["readings"]]
    rows = written.sheet("Readings")
    assert [(row["headline"], row["dataset"], row["period"]) for row in rows] == keys
    assert [row["value"] for row in rows] == pytest.approx(
        [row["value"] for row in status["readings"]], rel=1e-15
    )
    assert all(row["reading"] in written.text for row in rows)
    assert status["key_messages"][0].split(". ")[1] in written.text
    named = [part["name"] for row in status["readings"] for part in row["behind"]]
    assert named and sorted(row["name"] for row in written.sheet("Drivers")) == sorted(named)
    assert {row["run"] for row in written.sheet("Data dates")} == {
        row["run"] for row in status["freshness"]
    }


def test_its_bridges_sum_to_the_change_since_a_quarter_ago(written):
    bridges = [row for row in written.sheet("Changes") if row["change"] is not None]
    assert len(bridges) >= 8
    for row in bridges:
        change = row["value after"] - row["value before"]
        assert sum(row[cause] for cause in Cause) == pytest.approx(change, abs=1e-12)
    assert "1 figure of balance sheets restated" in written.text
    (restated,) = written.sheet("Restated")
    assert restated["item"] != "total_assets" and restated["before"] != restated["after"]


def test_it_lists_each_open_alert_and_says_simulated(written):
    alerts = [row for row in written.sheet("Alerts") if row["title"] != "Data is overdue"]
    assert alerts and "Data is overdue" not in written.text
    assert all(
        row["title"] in written.text and (row["record"] or "") in written.text for row in alerts
    )
    assert "All of this data is simulated" in written.text
    assert "All of it is simulated" in written.everything


def test_names_and_commentary_stay_text(written):
    assert TRAP in written.text and 'class="injected"' not in written.html
    assert "<p>Crowding &lt;b&gt;rose&lt;/b&gt; &amp; spread.</p>\n<p>We advise" in written.html
    trapped = [cell for cell in written.cells if str(cell.value).startswith("=")]
    assert trapped and {cell.data_type for cell in trapped} == {"s"}


def test_it_needs_no_other_file_and_fits_the_width_of_a4(written, browser):
    tab, requests = browser.new_page(viewport={"width": 688, "height": 1000}), []
    tab.on("request", lambda request: requests.append(request.url))
    tab.emulate_media(media="print")
    tab.set_content(written.html)
    assert [url for url in requests if not url.startswith("data:")] == []
    widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 4 and all(widths)
    assert tab.evaluate("document.documentElement.scrollWidth") == 688
    assert len(re.findall(rb"/Type /Page\b", tab.pdf(prefer_css_page_size=True))) > 2
    tab.close()


def test_an_earlier_date_gives_the_numbers_known_then(demo, monitor, home):
    monitor("report", "-o", home / "then.xlsx", "--as-of", A_YEAR_AGO)
    then = Written("", (home / "then.xlsx").read_bytes())
    values = exported(monitor, "--as-of", A_YEAR_AGO)
    for row in then.sheet("Histories"):
        key = row["indicator"], row["dataset"], row["subject"] or "", row["period"]
        assert row["value"] == pytest.approx(float(values[key]["value"]), rel=1e-15)
    assert f"{utc_now().date()}" in then.everything  # when it was entered


def test_a_young_dataset_is_set_against_its_last_period_and_then_its_first_run(monitor, home):
    write_book(home, loan_book([2019, 2020]))
    monitor("refresh")
    written = report(monitor, home)
    first = written.sheet("Changes")[0]
    assert (first["period before"], first["period after"]) == ("2019", "2020")
    assert "Over the last period" in written.text and "Pushed" in written.text
    assert (home / "briefing.html").stat().st_mode & 0o077 == 0
    for last in (2021, 2022):
        write_book(home, loan_book(range(2019, last + 1)))
        monitor("refresh")
    written = report(monitor, home)
    first = written.sheet("Changes")[0]
    assert (first["period before"], first["period after"]) == ("2020", "2022")
    assert "Market states" not in written.text and "overdue" in written.text
    assert "simulated" not in written.everything
    assert "Unchanged since" in report(monitor, home, "--since", utc_now().date()).text


def test_periods_that_cannot_be_compared_get_no_account_of_their_change(monitor, home):
    later = loan_book([2021], seed=1)
    write_book(home, pd.concat([loan_book([2020]), later.assign(lender="New " + later["lender"])]))
    monitor("refresh")
    assert "Over the last period" not in report(monitor, home).text


def test_it_says_how_much_of_a_system_is_left_out_masked_or_not(monitor, home, demo_home):
    files = map(pd.read_csv, (demo_home / "inbox/balance-sheets").glob("*/*.csv"))
    sheets = next(each for each in files if "total_assets" in each)
    sheets = sheets[sheets["period"].isin(sorted(set(sheets["period"]))[-2:])].copy()
    last = sheets[sheets["period"] == sheets["period"].max()].sort_values("total_assets")
    spoilt, assets = last.index[-3], last["total_assets"]
    write(home / "monitor.toml", f"[herding]\nminimum_assets = {assets.iloc[1] + 1}")
    path = home / "inbox/balance-sheets/s/filings.csv"
    write(
        path,
        sheets.assign(repos=sheets["repos"].mask(sheets.index == spoilt, -1e9)).to_csv(index=False),
    )
    monitor("refresh")
    unread = f"s: 1 of the {len(sheets)} filings in 1 file could not be used"
    share = f", with {assets[spoilt] / assets.sum():.1%} of the assets of {sheets['period'].max()}"
    for options, told in (((), share), (("--mask-names",), "")):
        text = report(monitor, home, *options).text
        assert f"{unread}{told}." in text
        assert f"covers {len(last) - 3} of the {len(last) - 1} banks" in text
    write(path, sheets.to_csv(index=False))
    monitor("refresh")
    assert "could not be used" not in report(monitor, home).text


def test_with_nothing_computed_it_says_what_to_do_and_writes_nothing(monitor, home):
    assert "monitor refresh" in monitor("report", "-o", home / "b.html", exits=1).stderr
    assert not list(home.glob("b.*"))


def test_wrong_usage_is_named(monitor, home):
    assert ".html or .xlsx" in monitor("report", "-o", home / "b.pdf", exits=2).stderr
    late = ("--since", utc_now().date() + timedelta(days=2))
    assert "--since is after" in monitor("report", "-o", home / "b.html", *late, exits=2).stderr
    (home / "words.txt").write_text("Zürich", encoding="utf-16")
    words = ("--commentary", home / "words.txt")
    assert "words.txt" in monitor("report", "-o", home / "b.html", *words, exits=1).stderr


def test_what_is_left_out_is_counted_over_all_the_files_that_count(monitor, home, demo_home):
    files = map(pd.read_csv, (demo_home / "inbox/balance-sheets").glob("*/*.csv"))
    sheets = next(each for each in files if "total_assets" in each)
    last = sheets[sheets["period"] == sheets["period"].max()].reset_index(drop=True)
    spoilt = last.assign(repos=last["repos"].mask(last.index < 2, -1e9))
    for part in range(3):  # two files with an unusable filing each, and a sound one
        write(home / f"inbox/balance-sheets/s/{part}.csv", spoilt[part::3].to_csv(index=False))
    monitor("refresh")
    share = last["total_assets"][:2].sum() / last["total_assets"].sum()
    unusable = f"2 of the {len(last)} filings in 3 files could not be used, with {share:.1%} of"
    assert unusable in report(monitor, home).text
    monitor("loads", "retract", 1, "--file", "0.csv")
    monitor("refresh")
    left = len(last) - len(last[::3])
    assert f"1 of the {left} filings in 2 files" in report(monitor, home).text


def test_a_rule_that_a_renamed_dataset_leaves_behind_is_named_and_alerts(monitor, home):
    rule = 'name = "mine"\nindicator = "loans.absorption_1"\ndataset = "old"\nabove = 2'
    write(home / "monitor.toml", f"[[rules]]\n{rule}")
    write(home / "inbox/loans/old/book.csv", secret_book([2015, 2016]).to_csv(index=False))
    assert "never fire" not in monitor("refresh").stderr
    assert "monitor.toml: mine." in monitor("datasets", "rename", "old", "new").stderr
    assert "it is for the dataset old, and there is only new" in monitor("refresh").stderr
    assert "A rule can never fire" in monitor("status").stdout
