"""A careless operator's mistakes, and their undoing, through the commands alone."""

import re
import shlex
import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from benchmarks import inbox as simulated
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.ingest.loading import Loader
from monitor.kinds import BALANCE_SHEET_AMOUNTS
from monitor.refresh import Refresher
from monitor.settings import Settings
from monitor.store import loads
from monitor.store.database import open_database
from tests.core.helpers import listed, loan_book, write, write_book

FIRST_DAY, DAY_OF_THE_MISTAKE, DAY_AFTER = "2024-01-02", "2024-01-03", "2024-01-04"
SETTINGS = """
markets = { restarts = 2, subsets = 2, robustness_draws = 1 }
herding.annealing.steps = 200
"""

BOOK, NEW_BOOK = loan_book([2021, 2022]), loan_book([2023])
OTHER_BOOK = NEW_BOOK.assign(period=2022, borrower="Other " + NEW_BOOK["borrower"])
SWAPPED = {"lender": "borrower", "borrower": "lender"}

ALL_SHEETS = simulated.balance_sheets(np.random.default_rng(0), banks=12, quarters=3)
_CORE = ALL_SHEETS[["non_core_deposits", "repos", "long_term_borrowing"]] // 2
ALL_SHEETS[list(_CORE)] -= _CORE
ALL_SHEETS["core_deposits"] += _CORE.sum(axis="columns")
SHEETS, NEW_SHEETS = ALL_SHEETS[:24], ALL_SHEETS[24:]
AMOUNTS = [name for name in BALANCE_SHEET_AMOUNTS if name in SHEETS]

ALL_PRICES = simulated.prices(np.random.default_rng(0), stocks=12, days=337)
ALL_PRICES.iloc[:, 1:] *= np.random.default_rng(0).lognormal(size=12)
PRICES = ALL_PRICES[:-3]  # the update ends the eighth epoch
RETURNS = ALL_PRICES.set_index("date").pct_change().iloc[1:].stack().rename("return")
RETURNS = RETURNS.rename_axis(["date", "ticker"]).reset_index()

ALL_ANSWERS = simulated.survey(np.random.default_rng(0), quarters=12)
SURVEY = ALL_ANSWERS[:-1]

# For each folder, its files on the first day, and what the right update adds or replaces.
FOLDERS = {
    "loans/d": ({"old.csv": BOOK}, {"new.csv": NEW_BOOK}),
    "balance-sheets/d": ({"old.csv": SHEETS}, {"new.csv": NEW_SHEETS}),
    "prices/d": ({"prices.csv": PRICES}, {"prices.csv": ALL_PRICES}),
    "series": ({"survey.csv": SURVEY}, {"survey.csv": ALL_ANSWERS}),
}


def with_row(frame, **cells):
    return pd.concat([frame, frame[-1:].assign(**cells)])


def scaled(frame, columns, by, rows=slice(None)):
    changed = frame.astype(dict.fromkeys(columns, float))
    changed.iloc[rows, changed.columns.get_indexer(columns)] *= by
    return changed


def shifted(prices):
    """Each ticker has its neighbour's prices."""
    tickers = list(prices.columns[1:])
    return prices.set_axis(["date", *tickers[1:], tickers[0]], axis="columns")


def moved(filings, **amounts):
    """With some amounts of the last bank changed, each by a share of its assets."""
    changed = filings.astype(dict.fromkeys(amounts, float))
    changed.loc[changed.index[-1], list(amounts)] += 10**8 * np.array([*amounts.values()])
    return changed


@dataclass
class Mistake:
    folder: str
    files: dict
    said: str = ""  # by the refresh that meets it


REFUSED = {
    "a price of 2062": Mistake(
        "prices/d", {"prices.csv": with_row(ALL_PRICES, date=pd.Timestamp("2062-01-03"))}, "2062"
    ),
    "a book of 2042": Mistake("loans/d", {"new.csv": NEW_BOOK.assign(period=2042)}, "2042"),
    "a survey of 2062": Mistake(
        "series", {"survey.csv": with_row(ALL_ANSWERS, period="2062Q4")}, "2062"
    ),
    "filings of next quarter": Mistake(
        "balance-sheets/d", {"new.csv": NEW_SHEETS.assign(period="2024Q2")}, "2024Q2"
    ),
}
HELD = {
    "a digit dropped in a revision": Mistake(
        "balance-sheets/d",
        {"old.csv": scaled(SHEETS, ["core_deposits"], 0.1, -1)},
        "(11), 2023Q3: core deposits of",
    ),
    "a digit too many, so that a filing does not add up": Mistake(
        "balance-sheets/d",
        {"new.csv": scaled(NEW_SHEETS, ["core_deposits"], 10, -1)},
        "(11), 2023Q4: core deposits of",
    ),
    "a quarter in millions": Mistake(
        "balance-sheets/d", {"new.csv": scaled(NEW_SHEETS, AMOUNTS, 1e-3)}, "1/1,000 of"
    ),
    "a vendor's copy with the opposite sign": Mistake(
        "series", {"vendor.csv": scaled(ALL_ANSWERS, ["value"], -1)}, "the opposite sign"
    ),
    "the same, saved over the right file": Mistake(
        "series", {"survey.csv": scaled(ALL_ANSWERS, ["value"], -1)}, "the opposite sign"
    ),
    "lender and borrower swapped": Mistake(
        "loans/d", {"new.csv": NEW_BOOK.rename(columns=SWAPPED)}, "seem swapped"
    ),
    "the same, saved over the history": Mistake(
        "loans/d", {"old.csv": BOOK.rename(columns=SWAPPED)}, "seem swapped"
    ),
    "loans in another unit": Mistake(
        "loans/d", {"new.csv": scaled(NEW_BOOK, ["amount"], 1000)}, "the unit seems wrong"
    ),
    "returns in another unit": Mistake(
        "prices/d", {"returns.csv": scaled(RETURNS, ["return"], 0.01)}, "1/100 of"
    ),
    "a file saved again with a few of its banks": Mistake(
        "balance-sheets/d", {"old.csv": SHEETS[SHEETS["bank"] < 3]}, "6 rows in all"
    ),
    "a file of vintages with the opposite sign": Mistake(
        "series",
        {"vintages.csv": scaled(ALL_ANSWERS, ["value"], -1).assign(known_from=DAY_OF_THE_MISTAKE)},
        "the opposite sign",
    ),
}
PUBLISHED = {
    "a wrong loan file": Mistake("loans/d", {"wrong.csv": OTHER_BOOK}),
    "a misspelt lender": Mistake("loans/d", {"new.csv": NEW_BOOK.replace("Bank 3", "Bnak 3")}),
    "a bank's id mistyped": Mistake(
        "balance-sheets/d", {"new.csv": NEW_SHEETS.replace({"bank": {11: 111}})}
    ),
    "a ticker misnamed": Mistake(
        "prices/d", {"prices.csv": ALL_PRICES.rename(columns={"S3": "SS3"})}, "withdrawn"
    ),
    "an old Saturday price of a new ticker": Mistake(
        "prices/d",
        {"new.csv": pd.DataFrame({"date": ["2022-10-07", "2022-10-08"], "NEW": [10, 11]})},
    ),
    "a series named download": Mistake(
        "series", {"download.csv": ALL_ANSWERS.drop(columns="series")}
    ),
    "a misspelt dataset": Mistake("loans/d", {"../dd/new.csv": NEW_BOOK}),
}


class Operator:
    """Someone with one folder of data, loaded on the first day."""

    def __init__(self, monitor, on, home, inbox, folder, remembered):
        self.monitor, self.inbox, self.folder = monitor, inbox, inbox / folder
        self.history, update = FOLDERS[folder]
        self.right = self.history | update
        write(home / "monitor.toml", SETTINGS)
        on(FIRST_DAY)
        if folder not in remembered:
            database, empty = home / "monitor.sqlite", (home / "monitor.sqlite").read_bytes()
            self.refresh(self.right)
            clean = self.export()
            database.write_bytes(empty)
            self.refresh(self.history)
            remembered[folder] = database.read_bytes(), self.export(), clean
        stored, self.export_before, self.clean_export = remembered[folder]
        (home / "monitor.sqlite").write_bytes(stored)
        assert len(self.export_before) > 20 and self.export_before != self.clean_export
        self.put(self.history)
        on(DAY_OF_THE_MISTAKE)

    def put(self, files):
        """Leave just these files in the inbox."""
        shutil.rmtree(self.inbox, ignore_errors=True)
        self.folder.mkdir(parents=True)
        for name, frame in files.items():
            write(self.folder / name, frame.to_csv(index=False))

    def refresh(self, files, exits=0):
        self.put(files)
        return self.monitor("refresh", self.inbox, exits=exits).stderr

    def export(self, *options):
        return self.monitor("export", *options).stdout.splitlines()

    def status(self, exits=0):
        return listed(self.monitor, "status", exits=exits)

    def mend(self):
        """Put the right files in place of the wrong ones, and do as the refresh says."""
        said = self.refresh(self.right)
        for command in re.findall(r"unless you run `monitor (.*?)`", said):
            self.monitor(*shlex.split(command))
            self.monitor("refresh", self.inbox)


@pytest.fixture(scope="module")
def remembered():
    return {}


@pytest.fixture
def operator_of(monitor, on, home, tmp_path_factory, remembered):
    inbox = tmp_path_factory.getbasetemp() / "inbox-of-mistakes"
    return lambda folder: Operator(monitor, on, home, inbox, folder, remembered)


@pytest.mark.parametrize("name", REFUSED | HELD | PUBLISHED)
def test_a_mistake_that_is_undone_leaves_only_its_record(operator_of, on, name):
    mistake = (REFUSED | HELD | PUBLISHED)[name]
    operator, fails = operator_of(mistake.folder), int(name in REFUSED)
    assert mistake.said in operator.refresh(operator.history | mistake.files, exits=fails)
    believed, status = operator.export(), operator.status(exits=fails)
    states = {each["state"] for each in status["freshness"] if each["dataset"]}
    assert ("data-held" in str(status["alerts"])) == (name in HELD)
    if name in HELD:
        assert "current" not in states
    if name in PUBLISHED:
        assert believed != operator.clean_export
    elif "does not add up" not in name:  # there the other banks' quarter is loaded
        assert believed == operator.export_before

    on(DAY_AFTER)
    operator.mend()
    assert operator.export() == operator.clean_export
    assert operator.export("--as-of", DAY_OF_THE_MISTAKE) == believed
    status = operator.status()
    assert "data-held" not in str(status["alerts"])
    assert {each["dataset"] for each in status["freshness"]} <= {"d", "us", "", None}


LAST_SHEETS, LAST_BOOK = SHEETS[12:], loan_book([2022])
GROWN_SHEETS = scaled(scaled(NEW_SHEETS, AMOUNTS, 1.02), ["core_deposits"], 0.1, -1)
LEVELS = pd.DataFrame({"series": "A", "period": range(2001, 2021), "value": range(100, 120)})
# For each kind: the first file, the name and content of the next, and why all of that is held.
WRONG_FILES = {
    "balance-sheets": (
        SHEETS,
        [
            ("old.csv", SHEETS[:-4], "8 rows for 2023Q3"),
            ("old.csv", SHEETS[:12], "12 rows in all"),
            ("new.csv", LAST_SHEETS.assign(period="2023Q4"), "those of 2023Q3 over again"),
            ("new.csv", SHEETS[:12].assign(period="2023Q4"), "those of 2023Q2 over again"),
            ("new.csv", GROWN_SHEETS.assign(period="2023Q3"), "another period's file"),
            ("new.csv", NEW_SHEETS.assign(bank=range(100, 112)), "only 0 of 12"),
            ("new.csv", LAST_SHEETS.assign(bank=range(100, 112)), "or other ids"),
        ],
    ),
    "loans": (
        BOOK,
        [
            ("old.csv", BOOK[BOOK["lender"] < "Bank 2"], "4 rows in all"),
            ("new.csv", LAST_BOOK.assign(period=2023), "those of 2022 over again"),
            ("new.csv", NEW_BOOK.assign(period=2022), "another period's file"),
            ("new.csv", NEW_BOOK.assign(lender="The " + NEW_BOOK["lender"]), "only 0 of 8"),
        ],
    ),
    "prices": (
        PRICES,
        [
            ("old.csv", PRICES.iloc[:, :4], "where its last version had"),
            ("old.csv", shifted(ALL_PRICES), "are not those in force"),
            ("new.csv", shifted(ALL_PRICES[-3:]), "columns were shifted"),
            ("new.csv", scaled(ALL_PRICES[-3:], PRICES.columns[1:], 100), "times the stored"),
        ],
    ),
    "series": (
        LEVELS,
        [
            ("old.csv", LEVELS[:8], "8 rows in all"),
            ("new.csv", LEVELS.assign(period=LEVELS["period"] + 1), "period before or after"),
        ],
    ),
}


@pytest.fixture
def arrive(monitor, home):
    """Puts a file in the inbox and loads it, without computing. Returns its load's record."""

    def load(kind, name, frame):
        folder = home / "inbox" / kind / ("" if kind == "series" else "d")
        write(folder / name, frame.to_csv(index=False))
        with open_database(settings := Settings(home=home)) as database:
            loader = Loader(database=database, settings=settings, report=JobReport(), now=utc_now())
            loader.load_inbox(Refresher(database, settings).inbox())
            assert not loader.report.problems
            with database.reading() as connection:
                last = loads.list_loads(connection)[-1]
                return last, " ".join(row.reason for row in loads.held_rows(connection, last))

    return load


@pytest.mark.parametrize(
    ("kind", "number"), [(k, n) for k, (_, cases) in WRONG_FILES.items() for n in range(len(cases))]
)
def test_a_wrong_file_changes_nothing_until_it_is_accepted(arrive, monitor, kind, number):
    first, cases = WRONG_FILES[kind]
    name, wrong, reason = cases[number]
    arrive(kind, "old.csv", first)
    load, reasons = arrive(kind, name, wrong)
    assert reason in reasons and load.changes == f"{load.rows_held:,} held"
    assert "no change" not in monitor("loads", "accept", load.id).stderr


def test_a_crash_a_late_part_and_a_few_revisions_are_not_held(arrive):
    crash = scaled(ALL_PRICES[-3:], PRICES.columns[1:], 0.6)
    for kind, first, second in (
        ("prices", PRICES, crash),
        ("loans", BOOK, OTHER_BOOK),
        ("balance-sheets", SHEETS, scaled(LAST_SHEETS[:4], AMOUNTS, 1.02)),
    ):
        arrive(kind, "old.csv", first)
        assert arrive(kind, "new.csv", second)[0].state == "loaded"


@pytest.mark.parametrize("by", [0.1, 10])
def test_a_slip_that_is_repeated_is_held_again(arrive, by):
    arrive("balance-sheets", "1.csv", SHEETS[:12])
    for number, filings in enumerate((LAST_SHEETS, NEW_SHEETS), 2):
        wrong = scaled(filings, ["core_deposits"], by, -1)
        load, reasons = arrive("balance-sheets", f"{number}.csv", wrong)
        assert (load.added, load.rows_held) == (11, 1) and "in 2023Q2" in reasons


# Twelve banks of much the same shape, with remainders that are left to be worked out.
SHARES = {"cash": 0.2, "securities": 0.2, "real_estate_and_business_loans": 0.55, "equity": 0.1}
SHARES |= {"core_deposits": 0.5, "non_core_deposits": 0.3, "uninsured_deposits": 0.4}
SHARES |= {"noncurrent_loans": 0.075, "brokered_deposits": 0.08, "net_income": 0.02}


def plain_filings(period, cash):
    amounts = {name: share * 10**8 for name, share in (SHARES | {"cash": cash}).items()}
    return pd.DataFrame({"bank": range(12), "period": period, "total_assets": 10**8, **amounts})


THIRD, FOURTH = plain_filings("2023Q3", cash=0.2), plain_filings("2023Q4", cash=0.21)
BAD_NEWS = {
    "bad loans that leap": moved(FOURTH, noncurrent_loans=0.45),
    "a turn to brokered deposits": moved(FOURTH, brokered_deposits=0.6),
    "equity lost, after a year of profit": moved(FOURTH, equity=-0.09, net_income=-0.09),
    "a loss, and cash spent": moved(FOURTH, equity=-0.09, net_income=-0.09, cash=-0.18),
    "a run that is paid out": moved(
        FOURTH, total_assets=-0.2, cash=-0.11, securities=-0.09, non_core_deposits=-0.27
    ),
    "a run that is met by borrowing": moved(FOURTH, core_deposits=-0.45, non_core_deposits=-0.1),
    "uninsured deposits that leave": moved(
        FOURTH, uninsured_deposits=-0.36, non_core_deposits=-0.27
    ),
    "a higher limit of insurance for all": moved(
        scaled(FOURTH, ["uninsured_deposits"], 0.5), uninsured_deposits=-0.16
    ),
}


@pytest.mark.parametrize("name", BAD_NEWS)
def test_bad_news_that_the_filings_bear_out_is_not_held(arrive, name):
    arrive("balance-sheets", "old.csv", THIRD)
    assert arrive("balance-sheets", "new.csv", BAD_NEWS[name])[0].changes == "12 added"


def test_risk_weighted_assets_may_exceed_the_assets_but_not_threefold(arrive):
    arrive("balance-sheets", "old.csv", THIRD.assign(risk_weighted_assets=0.95e8))
    weighted = [0.95e8] * 10 + [1.25e8, 3.5e8]
    load, reasons = arrive(
        "balance-sheets", "new.csv", FOURTH.assign(risk_weighted_assets=weighted)
    )
    assert load.changes == "11 added, 1 held" and "assets of 350,000,000" in reasons


def test_grave_news_in_a_held_filing_is_told_until_it_is_corrected(operator_of, monitor, tmp_path):
    operator = operator_of("balance-sheets/d")
    wrong = scaled(NEW_SHEETS, ["core_deposits"], 0.1, [-2, -1]).assign(name="Zebulon")
    operator.refresh(files := operator.history | {"new.csv": wrong})
    status = operator.status()
    message = status["key_messages"][-1]
    assert message.startswith("Unconfirmed bad news.") and "of its deposits gone" in message
    assert "Zebulon (11), 2023Q4" in message
    [alert] = [each for each in status["alerts"] if each["rule"] == "data-held"]
    assert "(unconfirmed)" in monitor("alerts", "show", alert["id"]).stdout

    monitor("report", "--mask-names", "-o", tmp_path / "masked.html")
    masked = (tmp_path / "masked.html").read_text()
    assert "2 banks show" in masked and "a run on deposits" in masked and "Zebulon" not in masked

    operator.refresh(files | {"mended.csv": NEW_SHEETS[-1:]})
    message = operator.status()["key_messages"][-1]
    assert "(10), 2023Q4" in message and "(11)" not in message
    monitor("loads", "accept", 2)
    assert "Unconfirmed" not in str(operator.status()["key_messages"])


def test_a_series_that_leaps_is_told_though_nothing_reads_it(arrive, monitor):
    arrive("series", "old.csv", LEVELS[:-1])
    arrive("series", "new.csv", LEVELS[-1:].assign(value=3_307))
    [message] = listed(monitor, "status")["key_messages"]
    assert "A, 2020-01-01: 3,307, after values of about 118 (unconfirmed)." in message


def test_held_rows_that_are_right_are_accepted_and_can_still_be_retracted(operator_of, monitor, on):
    operator, larger = operator_of("loans/d"), scaled(NEW_BOOK, ["amount"], 1024)
    operator.refresh(operator.history | {"new.csv": larger})
    held = listed(monitor, "loads")[-1]
    assert (held["state"], held["held"]) == ("held", 8)
    assert "the unit seems wrong" in monitor("loads", "show", held["id"]).stdout
    on(DAY_AFTER)
    monitor("loads", "accept", held["id"])
    assert "holds nothing" in monitor("loads", "accept", held["id"], exits=1).stderr
    monitor("refresh", operator.inbox)
    shares = [line for line in operator.clean_export if line.startswith("loans.absorption_1,")]
    assert any(",2023," in line for line in shares) and set(shares) <= set(operator.export())
    assert operator.export("--as-of", DAY_OF_THE_MISTAKE) == operator.export_before
    monitor("loads", "retract", held["id"])
    assert "Loaded" not in monitor("refresh", operator.inbox).stderr
    assert operator.export() == operator.export_before


def test_a_late_saturday_moves_no_published_epoch(operator_of):
    operator = operator_of("prices/d")
    before = operator.export("markets.mean_correlation")
    saturday = PRICES[20:21].assign(date=pd.Timestamp("2022-10-08"))
    prices = pd.concat([PRICES, saturday]).sort_values("date")
    operator.refresh({"prices.csv": prices})
    after = operator.export("markets.mean_correlation")
    assert len(before) > 8
    assert [line.split(",")[3] for line in after] == [line.split(",")[3] for line in before]


def one_day(day, *, long=False):
    closes = ALL_PRICES.iloc[[day]]
    return closes.melt("date", var_name="ticker", value_name="close") if long else closes


def test_a_file_of_closes_a_day_gives_what_one_long_file_does(operator_of):
    operator = operator_of("prices/d")
    # The second day's file comes late, and in another layout.
    operator.refresh(files := operator.history | {"1.csv": one_day(-3), "3.csv": one_day(-1)})
    operator.refresh(files | {"2.csv": one_day(-2, long=True)})
    found, clean = (
        pd.DataFrame(line.split(",", 5) for line in lines[1:])
        for lines in (operator.export(), operator.clean_export)
    )
    pd.testing.assert_frame_equal(found.drop(columns=4), clean.drop(columns=4))
    assert np.allclose(pd.to_numeric(found[4]), pd.to_numeric(clean[4]), equal_nan=True)


def test_closes_that_give_no_return_do_not_make_a_market_current(operator_of, on):
    operator = operator_of("prices/d")
    on("2024-04-02")
    stray = one_day(-1).assign(date=pd.Timestamp("2024-04-01"))
    assert "12 returns are missing" in operator.refresh(operator.history | {"1.csv": stray})
    status = operator.status()
    [market] = [each for each in status["freshness"] if each["dataset"] == "d"]
    assert market["state"] == "overdue" and "data-overdue" in str(status["alerts"])


def test_a_retired_dataset_leaves_all_but_the_past(operator_of, monitor, on):
    operator = operator_of("loans/d")
    operator.refresh(operator.history | HELD["loans in another unit"].files)
    on("2026-01-05")
    monitor("datasets", "retire", "d")
    monitor("refresh", operator.inbox)
    status = operator.status()
    assert not status["alerts"] and not status["readings"] and len(operator.export()) == 1
    assert operator.export("--as-of", DAY_AFTER) == operator.export_before

    assert "active again" in operator.refresh(operator.history | {"x.csv": loan_book([2019])})
    monitor("loads", "retract", listed(monitor, "loads")[-1]["id"])
    assert [each["state"] for each in listed(monitor, "datasets")] == ["retired"]
    monitor("datasets", "resume", "d")
    monitor("refresh", operator.inbox)
    assert operator.export() == operator.export_before
    assert "data-overdue" in str(operator.status()["alerts"])


def test_a_renamed_dataset_keeps_its_past_and_its_old_folder(operator_of, monitor):
    operator = operator_of("loans/d")
    monitor("datasets", "rename", "d", "corporate")
    assert "Run" not in monitor("refresh", operator.inbox).stderr
    operator.refresh(operator.right)

    def renamed(lines):
        return [line.replace(",d,", ",corporate,", 1) for line in lines]

    assert operator.export() == renamed(operator.clean_export)
    assert operator.export("--as-of", FIRST_DAY) == renamed(operator.export_before)
    assert "no dataset named 'd'" in monitor("datasets", "retire", "d", exits=1).stderr


def test_a_calibration_on_retracted_data_is_redone(operator_of, monitor):
    operator = operator_of("balance-sheets/d")
    operator.refresh(operator.right)
    monitor("calibrate", "herding")
    monitor("loads", "retract", listed(monitor, "loads")[-1]["id"])
    monitor("refresh", operator.inbox)
    calibrations = [each for each in listed(monitor, "runs") if each["purpose"] == "calibration"]
    [first_run, *_] = [each for each in listed(monitor, "runs") if each["analysis"] == "herding"]
    assert len(calibrations) == 2
    assert calibrations[-1]["input_digest"] == first_run["input_digest"]
    assert "Run" not in monitor("refresh", operator.inbox).stderr


def test_a_renamed_dataset_keeps_its_open_alert_and_what_was_said_of_it(monitor, home):
    write_book(home, loan_book([2015, 2016]))
    monitor("refresh")
    (overdue,) = listed(monitor, "alerts", "list", "--all")
    monitor("alerts", "ack", overdue["id"], "--comment", "Asked for.", "--by", "analyst")
    monitor("datasets", "rename", "d", "corporate")
    monitor("refresh")
    (after,) = listed(monitor, "alerts", "list", "--all")
    assert (after["id"], after["state"], after["dataset"]) == (overdue["id"], "firing", "corporate")
    assert "Asked for." in monitor("alerts", "show", after["id"]).stdout
