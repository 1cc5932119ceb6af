"""Simulated releases for the publishers, their failures, and a look into the store."""

import os
import random
from datetime import UTC, date, datetime, timedelta

import sqlalchemy as sa

from monitor.analyses.credit.settings import BIS_KEYS
from monitor.core import periods
from monitor.core.jobs import JobReport
from monitor.core.software import shipped
from monitor.ingest.loading import Loader
from monitor.ingest.publishers import download
from monitor.refresh import Refresher
from monitor.scheduler.service import Scheduler
from monitor.settings import load_settings
from monitor.store import jobs
from monitor.store.inputs import StoredInputs
from monitor.store.observations import Scope
from monitor.store.schema import observations
from tests.service.publishers import LOAN_SERIES

THOROUGH = bool(os.environ.get("MONITOR_TEST_THOROUGH"))  # adds some minutes
SURVEY = "DRISCFLM"
ECB_SURVEY = "BLS.Q.U2.ALL.MAL.E.Z.B3.TC.S.BWFNET"
TANKAN = ("TK99F1000601GCQ01000", "TK99F2000601GCQ01000")
NOW = datetime(2021, 2, 20, 12, tzinfo=UTC)
SHARES = {
    "CHBAL": 8,
    "SC": 20,
    "FREPO": 2,
    "TRADE": 1,
    "INTAN": 2,
    "LNLSGR": 60,
    "LNATRES": 1,
    "LNRECONS": 4,
    "LNRERES": 15,
    "LNREMULT": 2,
    "LNRENRES": 9,
    "LNCI": 14,
    "LNCON": 10,
    "DEP": 75,
    "COREDEP": 60,
    "FREPP": 3,
    "EQ": 10,
    "NETINC": 1,
}


def either(database):
    """For a slow test: this database alone in the usual run, and both in the thorough one."""
    return ["sqlite", "postgresql"] if THOROUGH else [database]


def quarters(first, last):
    return [first, *quarters(periods.shift(first, 1), last)] if first <= last else []


def release_survey(publishers, quarter, day):
    """The three central banks' surveys and the bond premium."""
    draw, start = random.Random(quarter), str(periods.first_day(quarter))
    vintages = publishers.vintages.setdefault(SURVEY, {})
    before = vintages[max(vintages)] if vintages else {}
    last = before[max(before)] if before else 0
    vintages[str(day)] = before | {start: round(0.7 * last + draw.gauss(0, 12), 1)}
    publishers.bond_premium[start] = round(draw.gauss(0, 0.4), 4)
    publishers.ecb.setdefault(ECB_SURVEY, {})[quarter.replace("Q", "-Q")] = vintages[str(day)][
        start
    ]
    for code in TANKAN:
        publishers.boj.setdefault(code, {})[int(quarter.replace("Q", "0"))] = draw.randint(-20, 30)


def release_filings(publishers, quarter, banks=3):
    for bank in range(1, banks + 1):
        draw, size = random.Random(f"{quarter}/{bank}"), 1_000_000 * (60 + bank)
        amounts = {
            item: round(size * share / 100 * draw.uniform(0.97, 1.03))
            for item, share in SHARES.items()
        }
        day = f"{periods.last_day(quarter):%Y%m%d}"
        names = {"CERT": bank, "REPDTE": day, "NAMEFULL": f'Simulated "Bank", {bank}'}
        publishers.filings.append({**names, "ASSET": size, **amounts})
    publishers.release = f"after {len(publishers.filings)} filings, {len(publishers.debts)} debts"


def release_returns(publishers, first, last, industries=3):
    for offset in range((last - first).days + 1):
        if (day := first + timedelta(days=offset)).weekday() < 5:
            draw = random.Random(str(day))
            market = draw.gauss(0, 1)
            publishers.returns[day] = [market + draw.gauss(0, 1) for _ in range(industries)]


def release_debts(publishers, year, debtors=2, creditors=2):
    draw = random.Random(year)
    for debtor in range(debtors):
        for creditor in (*(f"{number:03}" for number in range(creditors)), "WLD", "BND"):
            for series in LOAN_SERIES[:2]:
                publishers.debts[f"D{debtor:02}", series, creditor, year] = draw.randint(1, 999)
    publishers.release = f"after {len(publishers.filings)} filings, {len(publishers.debts)} debts"


def release_credit(publishers, first, last, countries=("US",)):
    for country in countries:
        for key in BIS_KEYS.values():
            labels = [quarter.replace("Q", "-Q") for quarter in quarters(first, last)]
            publishers.bis[key.format(country)] = {at: 100 + n for n, at in enumerate(labels)}


def release_history(publishers):
    """A little of everything, up to `NOW`."""
    for quarter in quarters("2020Q1", "2021Q1"):
        release_survey(publishers, quarter, periods.first_day(quarter) + timedelta(days=35))
    for quarter in quarters("2020Q1", "2020Q3"):
        release_filings(publishers, quarter)
    release_returns(publishers, date(2020, 12, 1), date(2020, 12, 31))
    release_credit(publishers, "2019Q3", "2020Q2")
    release_debts(publishers, 2018)
    release_debts(publishers, 2019)


def fetch(database, *names, now=NOW):
    """Download and load as a refresh does, without computing."""
    report, refresher = JobReport(), Refresher(database, load_settings(), lambda: now)
    for name in names:
        for batch in download(refresher.settings, refresher.clock, name)(report):
            Loader(database=database, settings=refresher.settings, report=report, now=now).load(
                batch
            )
    return report


def stored(database, kind=None):
    query = sa.select(observations).order_by(observations.c.id)
    with database.reading() as connection:
        return [row for row in connection.execute(query) if kind in (None, row.kind)]


def known(database, subject, moment=NOW):
    """{period: value} as it stood at a moment."""
    rows = sorted(stored(database), key=lambda row: row.known_from)
    values = {r.period: r.value for r in rows if r.subject == subject and r.known_from <= moment}
    return {period: value for period, value in values.items() if value is not None}


def status(code, **headers):
    return lambda handler, body: handler.answer(code, b"<html>No.</html>", headers)


def for_a_while(fault, times):
    left = iter(range(times))
    return lambda handler, body: next(left, None) is not None and fault(handler, body)


def web_page(handler, body):
    return handler.answer(200, b"\n<!DOCTYPE html><html><body>Are you human?</body></html>\n")


def _part_of(body):
    return body[: len(body) * 4 // 5].rstrip(b"\r\n")[:-1]


def cut_off(handler, body):
    handler.close_connection = True
    return handler.answer(200, _part_of(body), {"Content-Length": len(body)})


def cut_off_unannounced(handler, body):
    handler.close_connection = True
    return handler.answer(200, _part_of(body), {"Content-Length": None})


def cut_off_by_a_cache(handler, body):
    return handler.answer(200, _part_of(body))


def hang_up(handler, body):
    handler.close_connection = True
    return True


def silence(handler, body):
    handler.server.publishers.closing.wait(30)
    return hang_up(handler, body)


# Each failure, and the words in which it must be reported.
FAULTS = {
    "403": (status(403), "403 Forbidden"),
    "429": (status(429), "429 Too Many Requests"),
    "500": (status(500), "500 Internal Server Error"),
    "html": (web_page, "a web page, not data"),
    "cut-off": (cut_off, "cut off"),
    "cut-off-unannounced": (cut_off_unannounced, "cut off"),
    "cut-off-by-a-cache": (cut_off_by_a_cache, "cut off"),
    "empty": (lambda handler, body: handler.answer(200, b""), "empty"),
    "hang-up": (hang_up, "cut off"),
    "silence": (silence, "no answer within"),
}


def attempts(database, job=None):
    """Oldest first."""
    with database.reading() as connection:
        recorded = jobs.recent_attempts(connection, 10**6)
    return [attempt for attempt in reversed(recorded) if job in (None, attempt.job)]


def only_jobs(*names, more=""):
    """Settings that switch the other built-in jobs off."""
    others = {path.stem for path in shipped("jobs").glob("*.toml")} - {*names}
    return more + "\n" + "".join(f"[jobs.{name}]\nenabled = false\n" for name in sorted(others))


class Timeline:
    """A scheduler on a clock that moves only when told."""

    def __init__(self, database, now=NOW, download=True):
        self.database, self.now = database, now
        self.restart(download)

    def restart(self, download=True):
        settings = load_settings()
        self.service = Scheduler(self.database, settings, download=download, clock=lambda: self.now)

    def round(self, at=None, **later):
        """The names of the jobs that ran."""
        self.now = (at or self.now) + timedelta(**later)
        before = max((attempt.id for attempt in attempts(self.database)), default=0)
        self.service.run_round()
        return [attempt.job for attempt in attempts(self.database) if attempt.id > before]


def frame_of(database, kind, dataset):
    """A dataset's inputs as an analysis would get them."""
    scope = Scope(
        dataset=dataset, kinds=(kind,), known_at=NOW.replace(year=2200), last_load_id=10**6
    )
    return StoredInputs(database, scope).frame(kind)
