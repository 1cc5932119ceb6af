"""Random histories of an inbox, against `model.py`. MONITOR_TEST_HISTORIES says how many."""

import os
import random
from datetime import UTC, datetime, timedelta
from math import exp, inf

import pandas as pd
import pytest

from monitor.core.jobs import JobReport
from monitor.ingest import parsing, slips
from monitor.ingest.decisions import Decisions
from monitor.ingest.inbox import Inbox
from monitor.ingest.loading import Loader
from monitor.kinds import COMPANIONS, Kind
from monitor.store import backup, loads
from monitor.store.inputs import StoredInputs
from monitor.store.observations import Scope
from monitor.store.schema import metadata
from monitor.store.updates import Screening
from tests.store.model import Row, Version, known_on

HISTORIES = int(os.environ.get("MONITOR_TEST_HISTORIES", "44"))  # over all kinds and databases
EVENTS = 8
RESTORED_EVERY = 10  # histories of a kind, from its first. A restore costs as much as several
SUBJECTS = ("A", "B")
QUARTERS = ("2019Q3", "2019Q4", "2020Q1")
DAYS = ("2019-12-30", "2019-12-31", "2020-01-02")


def moment(day):
    return datetime(2021, 1, 1, tzinfo=UTC) + timedelta(days=day)


class Sort:
    """A kind of file: where it lies, a row's line in it, and the rows of the stored frame."""

    def __init__(self, kind, place, header, line, rows, periods=QUARTERS):
        self.kind, self.place, self.header, self.line = kind, place, header, line
        self.rows, self.periods = rows, periods


def by(subject, period, value):
    return lambda frame: zip(frame[subject], period(frame), value(frame), strict=True)


def quarters(frame):
    return frame["period"].dt.to_period("Q").astype(str)


def days(frame):
    return frame["date"].astype(str)


def periods(frame):
    return frame["period"]


def none(frame):
    return [""] * len(frame)


SERIES = by("series", quarters, lambda frame: frame["value"])
RETURNS = by("ticker", days, lambda frame: (frame["log_return"] * 100).round(6))
SORTS = {
    "series": Sort(Kind.SERIES, "series/{}", "series,period,value", "{s},{p},{v}", SERIES),
    "named": Sort(Kind.SERIES, "series/{}", "period,value", "{p},{v}", SERIES),
    "vintages": Sort(
        Kind.SERIES, "series/{}", "series,period,value,known_from", "{s},{p},{v},{k}", SERIES
    ),
    "loans": Sort(
        Kind.LOANS,
        "loans/d/{}",
        "lender,period,borrower,amount",
        "{s},{p},F{file},{v}",
        lambda frame: (
            frame.groupby(["lender", "period"], as_index=False)["amount"].sum().to_numpy()
        ),
    ),
    "returns": Sort(
        Kind.PRICES, "prices/d/{}", "ticker,date,log_return", "{s},{p},0.0{v}", RETURNS, DAYS
    ),
    "closes": Sort(Kind.PRICES, "prices/d/{}", "ticker,date,close", "{s},{p},{v}", None, DAYS),
    "filings": Sort(
        Kind.BALANCE_SHEETS,
        "balance-sheets/d/{}",
        "bank,period,total_assets,equity,cash",
        "{s},{p},100,10,{v}",
        by("bank", periods, lambda frame: frame["cash"]),
    ),
    "sectors": Sort(
        Kind.SECTORS,
        "prices/d/sectors.{}",
        "ticker,sector",
        "{s},S{v}",
        by("ticker", none, lambda frame: frame["sector"].str[1:].astype(int)),
        ("",),
    ),
    "mergers": Sort(
        Kind.MERGERS,
        "balance-sheets/d/mergers.{}",
        "acquired,period,acquirer",
        "{s},{p},{v}",
        by("acquired", periods, lambda frame: frame["acquirer"].astype(int)),
    ),
    "failures": Sort(
        Kind.FAILURES,
        "balance-sheets/d/failures.{}",
        "bank,date",
        "{s},{p}",
        by("bank", days, lambda frame: [1] * len(frame)),
        DAYS,
    ),
    "entities": Sort(
        Kind.ENTITIES,
        "loans/d/entities.{}",
        "id,name",
        "{s},N{v}",
        by("id", none, lambda frame: frame["name"].str[1:].astype(int)),
        ("",),
    ),
}
LISTS = ("sectors", "mergers", "failures", "entities")


class History:
    """Does each thing to a real inbox and database, and notes it for the model."""

    def __init__(self, name, seed, database, settings, folder):
        self.name, self.sort, self.random = name, SORTS[name], random.Random(f"{name} {seed}")
        self.database, self.settings, self.folder = database, settings, folder
        self.versions, self.files, self.today, self.to_hold = {}, {}, 3, set()
        self.dataset = "d"

    def step(self):
        self.today += self.random.choice((0, 1, 1))
        acts = (self.add, self.replace, self.rename, self.remove, self.accept, self.retract)
        act = self.random.choices((*acts, self.rename_dataset), (6, 7, 2, 1, 4, 4, 0.5))[0]
        (act if self.files else self.add)()

    def add(self):
        self.write(self.new_path(), len(self.versions))

    def replace(self):
        self.write(*self.random.choice(sorted(self.files.items())))

    def rename(self):
        old = self.random.choice(sorted(self.files))
        (new := self.new_path()).parent.mkdir(exist_ok=True)
        file = self.files[old.rename(new)] = self.files.pop(old)
        self.to_hold = set()
        self.refresh()
        if self.name == "named" and new.name != old.name:
            *_, last = (each for each in self.versions.values() if each.file == file)
            rows = [Row(new.stem, row.period, row.value, self.today) for row in last.rows]
            self.note(file, self.today, rows, replaces_from="")

    def rename_dataset(self):
        """Its files go on coming under the first name."""
        if self.sort.kind in COMPANIONS:
            self.decisions().rename(None, self.dataset, name := self.dataset + "d")
            self.dataset = name

    def remove(self):
        del self.files[path := self.random.choice(sorted(self.files))]
        path.unlink()
        self.refresh()

    def accept(self):
        with self.database.reading() as connection:
            holds = loads.holds(connection)
        if holds:
            self.decisions().accept(load_id := self.random.choice(holds).load_id)
            self.versions[load_id].accepted = self.today

    def retract(self):
        load_id, version = self.random.choice(list(self.versions.items()))
        if version.retracted > self.today:
            self.decisions().retract([load_id])
            version.retracted = self.today

    def restore(self):
        """From a backup, after retracting all that there is."""
        backup.back_up(self.database, path := self.folder.with_suffix(".backup"), replace=True)
        self.decisions().retract([n for n, each in self.versions.items() if each.retracted == inf])
        with backup.unpacked(path, self.folder.parent) as copy:
            backup.overwrite(copy, self.database)

    def new_path(self):
        name = f"{self.random.getrandbits(40):x}"
        name += f"/{self.random.choice(SUBJECTS)}" if self.name == "named" else ""
        return self.folder / self.sort.place.format(f"{name}.csv")

    def write(self, path, file):
        draw, number = self.random, len(self.versions)
        known = draw.choice((self.today, draw.randint(1, self.today)))
        stated = [draw.choice(self.sort.periods)] if self.name in ("closes", "failures") else None
        subjects = [path.stem] if self.name == "named" else SUBJECTS
        keys = [(subject, p) for subject in subjects for p in stated or self.sort.periods]
        keys = sorted(draw.sample(keys, draw.randint(1, len(keys))))
        if self.name == "mergers":
            keys = list(dict(keys).items())  # a bank is acquired once
        dated = self.name == "vintages" and draw.random() < 0.6
        rows = [
            Row(*key, 1 if self.name == "failures" else draw.randint(1, 2), day)
            for key in keys
            for day in ({draw.randint(0, known), draw.randint(0, known)} if dated else [known])
        ]
        self.to_hold = {self.unit(row) for row in rows if draw.random() < 0.15}
        sort = SORTS["series"] if self.name == "vintages" and not dated else self.sort
        lines = [
            sort.line.format(s=s, p=p, v=v, k=moment(k).date(), file=file) for s, p, v, k in rows
        ]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([sort.header, *lines]) + "\n" * (number + 1))  # never a copy
        self.files[path] = file
        self.refresh(moment(known) if known < self.today else None)
        first = "" if self.name in LISTS else min(row.period for row in rows)
        self.note(file, known, rows, replaces_from=first)

    def note(self, file, known, rows, replaces_from):
        with self.database.reading() as connection:
            load_id = loads.last_load_id(connection)
        assert load_id not in self.versions
        self.versions[load_id] = Version(
            file=0 if self.name == "mergers" else file,
            number=len(self.versions),
            known=known,
            rows=rows,
            replaces_from=replaces_from,
            held={row for row in rows if self.unit(row) in self.to_hold},
            beside=set(self.files.values()) - {file},
        )

    def unit(self, row):
        """The key of the observation that holds a row."""
        if self.sort.kind is Kind.SERIES:
            return row.subject, str(pd.Period(row.period).start_time.date())
        return row.subject, row.period[:4] if self.sort.kind is Kind.PRICES else row.period

    def decisions(self):
        return Decisions(
            database=self.database,
            settings=self.settings,
            report=JobReport(),
            now=moment(self.today),
        )

    def loader(self, known_at=None):
        return Loader(
            database=self.database,
            settings=self.settings,
            report=JobReport(),
            now=moment(self.today),
            known_at=known_at,
        )

    def refresh(self, known_at=None):
        (loader := self.loader(known_at)).load_inbox(Inbox(self.folder, {}))
        assert loader.report.problems == []

    def stored(self, day, last_load_id):
        kind = self.sort.kind
        scope = Scope(
            dataset=self.dataset,
            kinds=(kind,),
            series=SUBJECTS,
            known_at=moment(day),
            last_load_id=last_load_id,
        )
        frame = StoredInputs(self.database, scope).frame(kind)
        if self.name == "closes":
            rows = by("ticker", days, lambda frame: frame["log_return"].fillna(9))(frame)
            return {(ticker, day): pytest.approx(exp(value)) for ticker, day, value in rows}
        return {(subject, period): value for subject, period, value in self.sort.rows(frame)}

    def expected(self, day):
        known = known_on(day, self.versions.values(), adding_up=self.name == "loans")
        if self.name != "closes":
            return known
        traded = sorted({day for _, day in known})
        before = dict(zip(traded[1:], traded, strict=False))
        return {
            (ticker, day): close / known[eve]
            if (eve := (ticker, before.get(day))) in known
            else exp(9)
            for (ticker, day), close in known.items()
        }


def check(history, restoring):
    seen, restored_after = {}, history.random.randrange(EVENTS) if restoring else None
    for event in range(EVENTS):
        history.step()
        if event == restored_after:
            history.restore()
        with history.database.reading() as connection:
            last = loads.last_load_id(connection)
        seen[history.today, last] = history.expected(history.today)
    # What a run saw must stay as it was, whatever is dated back or retracted later.
    seen = dict(history.random.sample(list(seen.items()), min(len(seen), 2)))
    seen |= {(day, last): history.expected(day) for day in range(history.today + 1)}
    for (day, last_then), expected in seen.items():
        assert history.stored(day, last_then) == expected, (history.folder.name, day, last_then)


def test_every_day_of_any_history_is_as_the_model_has_it(
    each_database, database, settings, tmp_path, monkeypatch
):
    def hold_by_chance(screen, update):
        return Screening(dict.fromkeys(history.to_hold, "by chance"))

    def read_once(path, kind, *options, read=parsing.read, **more):
        """Reading is a third of the time, and many of these small files are alike."""
        key = kind, path.read_text().strip(), history.name == "named" and path.name
        return readings.get(key) or readings.setdefault(key, read(path, kind, *options, **more))

    readings = {}
    monkeypatch.setattr(parsing, "read", read_once)
    monkeypatch.setattr(parsing, "_series_checks", lambda _: ())
    monkeypatch.setattr(slips.Screen, "check", hold_by_chance)
    for number in range(HISTORIES // 2):
        seed, name = number // len(SORTS), list(SORTS)[number % len(SORTS)]
        folder = tmp_path / f"{name} {seed}"
        history = History(name, f"{each_database} {seed}", database, settings, folder)
        check(history, restoring=seed % RESTORED_EVERY == 0)
        with database.writing() as connection:
            for table in reversed(metadata.sorted_tables):
                connection.execute(table.delete())
