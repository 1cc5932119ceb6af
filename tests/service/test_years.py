"""Simulated years of releases, outages and clock changes.

The usual run lasts one year, downloads less often than the default jobs do, and only loads.
MONITOR_TEST_THOROUGH=1 lasts three, and adds PostgreSQL, the default jobs, analyses and mail.
"""

import random
from collections import Counter
from datetime import timedelta

import pytest

from monitor.core import periods
from monitor.core.clock import start_of
from monitor.ingest.publishers import PUBLISHERS
from monitor.refresh import Refresher
from monitor.settings import load_settings
from monitor.store.loads import list_loads
from monitor.store.packing import prices
from tests.service import helpers
from tests.service.helpers import (
    ECB_SURVEY,
    FAULTS,
    NOW,
    SURVEY,
    THOROUGH,
    Timeline,
    attempts,
    stored,
)

pytestmark = pytest.mark.slow

YEARS = 3 if THOROUGH else 1
END = NOW.replace(year=NOW.year + YEARS)
LAST_TROUBLE = END - timedelta(days=65)
TROUBLE_EVERY = timedelta(days=80 if THOROUGH else 50)  # on average, of each of three kinds
SELDOM = """
[jobs.surveys]
when = "30 2 10,25 * *"
[jobs.prices]
when = "30 2 1,15 * *"
[jobs.inbox]
when = "30 2 5,20 * *"
[jobs.mail]
enabled = false
"""
CLOCK_ERRORS = [timedelta(hours=-3), timedelta(days=2), timedelta(days=-9), timedelta()]


def calendar(publishers, inbox, draw):
    """(When, how it is published, the key under which it must appear), in order."""

    def after(period, least, most):
        return start_of(periods.last_day(period)) + timedelta(days=draw.uniform(least, most))

    def survey(quarter, moment):
        return lambda: helpers.release_survey(publishers, quarter, moment.date())

    def month_of_returns(month):
        days = periods.first_day(month), periods.last_day(month)
        return lambda: helpers.release_returns(publishers, *days)

    def own_file(month):
        return lambda: (inbox / f"{month}.csv").write_text(f"series,period,value\nOURS,{month},1\n")

    releases = []
    for quarter in helpers.quarters("2020Q4", "2023Q3"):
        publish = lambda quarter=quarter: helpers.release_filings(publishers, quarter)  # noqa: E731
        releases.append((max(NOW, after(quarter, 50, 66)), publish, ("1", quarter)))
    for quarter in helpers.quarters("2021Q2", "2023Q4"):
        moment = after(periods.shift(quarter, -1), 29, 43)
        releases.append(
            (moment, survey(quarter, moment), (SURVEY, str(periods.first_day(quarter))))
        )
    for month in (periods.shift("2021-01", count) for count in range(35)):
        releases.append((after(month, 22, 40), month_of_returns(month), ("IND0", month)))
        releases.append((after(month, 22, 40), own_file(month), ("OURS", f"{month}-01")))
    for year in (2020, 2021, 2022):
        publish = lambda year=year: helpers.release_debts(publishers, year)  # noqa: E731
        releases.append((after(str(year), 336, 355), publish, ("Lender 000", str(year))))
    in_time = (each for each in releases if THOROUGH or each[0] < END - timedelta(days=25))
    return sorted(in_time, key=lambda release: release[0])


def stored_keys(database):
    """Each stored version's key; for prices, a ticker's month."""
    rows = stored(database)
    keys = [(row.subject, row.period) for row in rows if row.kind != "prices"]
    for row in (row for row in rows if row.kind == "prices"):
        days = prices.days_of(row)["date"].astype("datetime64[D]")
        keys += {(row.subject, str(day)[:7]) for day in days}
    return Counter(keys)


class Troubles:
    """Seeded outages of the scheduler and of publishers, and errors of the clock."""

    def __init__(self, timeline, publishers, draw):
        self.timeline, self.publishers, self.draw = timeline, publishers, draw
        self.counts, self.clock_error = Counter(), timedelta()
        self.now = self.well_since = self.mended_at = NOW

    def advance(self, step):
        self.now += step
        kind = int(self.draw.random() * TROUBLE_EVERY / step)
        if kind < 3 and self.now < LAST_TROUBLE:
            trouble = (self.scheduler_down, self.publishers_down, self.clock_changed)[kind]
            trouble()
            self.counts[trouble.__name__] += 1
        if self.now < self.mended_at:
            self.well_since = self.now
        else:
            self.publishers.faults = {}
        self.timeline.now = self.now + self.clock_error

    def scheduler_down(self):
        self.now = self.well_since = self.now + timedelta(days=self.draw.uniform(1, 40))
        self.timeline.now = self.now + self.clock_error
        self.timeline.restart()

    def publishers_down(self):
        faults = [fault for name, (fault, _) in FAULTS.items() if name != "silence"]
        failing = self.draw.sample(list(PUBLISHERS), 4)
        self.publishers.faults = {name: self.draw.choice(faults) for name in failing}
        self.mended_at = self.now + timedelta(days=self.draw.uniform(1, 20))

    def clock_changed(self):
        self.clock_error = CLOCK_ERRORS[self.counts["clock_changed"] % len(CLOCK_ERRORS)]


def live_through(troubles, releases, step, patience):
    """Fails if a release is not stored after `patience` in which all was well."""
    coming, awaited = list(releases), {}
    while troubles.now < END:
        troubles.advance(step)
        while coming and coming[0][0] <= troubles.now:
            published, publish, key = coming.pop(0)
            publish()
            awaited[key] = published
        troubles.timeline.service.run_round()
        # A slow clock brings a job's date late by as much.
        deadline = troubles.now - patience + min(CLOCK_ERRORS)
        if due := {key for key, at in awaited.items() if max(at, troubles.well_since) < deadline}:
            assert due <= set(stored_keys(troubles.timeline.database)), troubles.now
            awaited = {key: at for key, at in awaited.items() if key not in due}


def only_fetch_and_load(monkeypatch):
    settings, surveys = load_settings(), {SURVEY: True, ECB_SURVEY: True}
    monkeypatch.setattr(Refresher, "_for_each_dataset", lambda *_: None)
    monkeypatch.setattr("monitor.refresh.raise_and_deliver", lambda *_, **__: None)
    monkeypatch.setattr("monitor.ingest.publishers.session._read_by_analyses", lambda _: surveys)
    monkeypatch.setattr("monitor.scheduler.service.load_settings", lambda _: settings)


@pytest.mark.parametrize("each_database", helpers.either("sqlite"), indirect=True)
@pytest.mark.parametrize("mode", ["seldom", "default-jobs", "analyses"][: 3 if THOROUGH else 1])
def test_every_release_is_loaded_once_and_soon(
    each_database, database, publishers, home, mail, monkeypatch, mode
):
    settings = 'time_zone = "Europe/Berlin"\ndownloads.attempts = 1\n'
    settings += "briefing_needs_approval = false\n"
    settings += 'briefing_to = "committee@example.org"\n' * (mode == "analyses")
    (home / "monitor.toml").write_text(settings + SELDOM * (mode != "default-jobs"))
    if mode != "analyses":
        only_fetch_and_load(monkeypatch)
    (inbox := home / "inbox" / "series").mkdir(parents=True)
    draw = random.Random(1)
    releases = calendar(publishers, inbox, draw)
    troubles = Troubles(Timeline(database), publishers, draw)
    hours, days = (23, 4) if mode == "default-jobs" else (95, 21)

    live_through(troubles, releases, timedelta(hours=hours), timedelta(days=days))

    keys = stored_keys(database)
    assert {keys[key] for _, _, key in releases} == set(keys.values()) == {1}
    with database.reading() as connection:
        assert all(load.added and not load.revised for load in list_loads(connection))
    assert len(troubles.counts) == 3 and min(troubles.counts.values()) >= YEARS + 1
    recorded, received = attempts(database), mail.take()
    assert any(attempt.problems for attempt in recorded)
    assert len({message["Message-ID"] for message in received}) == len(received)
    briefings = [message["Subject"] for message in received if "committee" in message["To"]]
    assert len(set(briefings)) == len(briefings) == 12 * (mode == "analyses")
    tries = sum(attempt.repeats for attempt in recorded)
    print(f"{len(releases)} releases, {dict(troubles.counts)}, {tries} attempts,")
    print(f"{len(received)} messages, of which {len(briefings)} briefings")
