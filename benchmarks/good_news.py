"""Check all good news of two real crises: `python -m benchmarks.good_news HOME [FIRST LAST]`.

The FDIC's filings arrive in a new home a quarter at a time, each 60 days after its end and with
the failures known by then. Every worry that fell and every alert that ended as over is then set
against the raw file, in plain pandas, with absent banks at their last filings. A home that has
been replayed is only checked again.
"""

import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pandas as pd

from benchmarks.released import FILINGS
from monitor.core import periods
from monitor.core.clock import start_of
from monitor.overview.headlines import HeadlineStatus, readings
from monitor.overview.messages import Overview, key_of
from monitor.overview.worry import Worry
from monitor.refresh import Refresher
from monitor.settings import load_settings
from monitor.store.alerts import Episode, all_episodes
from monitor.store.database import open_database
from monitor.store.published import Published

CRISES = (("2007Q1", "2010Q4"), ("2022Q1", "2023Q4"))
FAILURES = FILINGS.with_name("failures.csv")
LARGE = 50e6  # thousands of dollars
LOANS = {
    "construction_loans": "LNRECONS",
    "commercial_property_loans": "LNRENRES",
    "multifamily_loans": "LNREMULT",
    "home_loans": "LNRERES",
    "business_loans": "LNCI",
}
POSITIONS = {
    **LOANS,
    "real_estate_and_business_loans": " + ".join(LOANS.values()),
    "consumer_loans": "LNCON",
    "securities": "SC",
    "trading_assets": "TRADE",
    "brokered_deposits": "BRO",
    "non_core_deposits": "DEP - COREDEP",
    "uninsured_deposits": "uninsured",
    "repos": "FREPP",
}
# A crowd lasts while its mean rise and its breadth keep these, and is high from the last.
LEAST_RISE, LEAST_BREADTH, HIGH_RISE = 0.015, 0.6, 0.04

Verdict = tuple[str, str]  # "confirmed", "doubted" or "unchecked", and the figures


def release_of(quarter: str) -> datetime:
    return start_of(periods.last_day(quarter) + timedelta(days=60))


def replay(home: Path, raw: pd.DataFrame, quarters: list[str]) -> None:
    """Refresh once for each quarter. The first brings all earlier filings with it."""
    folder = home / "inbox/balance-sheets/fdic"
    folder.mkdir(parents=True)
    failures, settings, loaded = pd.read_csv(FAILURES), load_settings(home), ""
    with open_database(settings) as database:
        for quarter in quarters:
            now = release_of(quarter)
            arrived = raw[(raw["quarter"] > loaded) & (raw["quarter"] <= quarter)]
            arrived.drop(columns="quarter").to_parquet(folder / f"{quarter}.parquet")
            failures[failures["date"] < f"{now:%F}"].to_csv(folder / "failures.csv", index=False)
            refresher = Refresher(database, settings, clock=lambda now=now: now)
            report, loaded = refresher.refresh([refresher.inbox()]), quarter
            print(quarter, *report.problems, file=sys.stderr)


class RawFilings:
    """The raw file's figures for one quarter, by none of the product's code."""

    def __init__(self, raw: pd.DataFrame, quarter: str) -> None:
        self.quarter = quarter
        raw = raw[raw["quarter"].between(periods.shift(quarter, -16), quarter) & (raw["ASSET"] > 0)]
        self.all = raw.assign(
            bank=raw["CERT"].astype(str),
            uninsured=raw["DEP"] * (1 - raw["ESTINS"].where(raw["ESTINS"] > 0) / 100).clip(0),
        ).dropna(subset=["EQ", "COREDEP"])
        year = self.all[self.all["quarter"] >= periods.shift(quarter, -4)]
        self.banks = (
            year.sort_values("quarter").drop_duplicates("bank", keep="last").set_index("bank")
        )
        self.absent = self.banks[self.banks["quarter"] < quarter]

    def distress(self) -> float:
        banks = self.banks
        tangible = banks["EQ"] - banks["INTAN"].fillna(0)
        bad_loans = banks["NCLNLS"] + banks["ORE"].fillna(0)
        is_thin = banks["RBCT1J"].fillna(tangible) < 0.03 * banks["ASSET"]
        distressed = is_thin | (bad_loans > tangible + banks["LNATRES"].fillna(0))
        return max(distressed.mean(), banks["ASSET"][distressed].sum() / banks["ASSET"].sum())

    def failure_share(self) -> float:
        """The most that failed in this quarter or so far in the next, of banks or of assets."""
        failures = pd.read_csv(FAILURES, dtype="str").set_index("bank")["date"]
        known = failures[
            failures.between(
                str(periods.first_day(self.quarter)), f"{release_of(self.quarter):%F}", "left"
            )
        ]
        assets = self.banks["ASSET"].reindex(known.index).dropna()
        shares = [
            max(
                len(failed) / len(self.banks),
                failed.sum() / self.banks["ASSET"].sum(),
                0.05 * (failed.max() > LARGE),
            )
            for _, failed in assets.groupby(pd.to_datetime(known).dt.quarter)
        ]
        return max(shares, default=0.0)

    def open_to_a_run(self) -> int:
        return len(self.banks.query(f"ASSET > {LARGE} and (uninsured - CHBAL) / ASSET > 0.5"))

    def rise(self, position: str) -> tuple[float, float]:
        """The mean rise of a position's share over three years, and the share of banks with one."""
        now, then = self.banks, self._earlier(12)
        formula = f"({POSITIONS[position]}) / ASSET"
        change = (now.eval(formula) - then.eval(formula)).dropna()
        return change.mean(), (change > 1e-9).mean()

    def wholesale_change(self) -> float:
        now = self.banks[self.banks["ASSET"] > LARGE]
        then = self._earlier(4).reindex(now.index).dropna(subset="ASSET")
        shares = [
            banks.eval("ASSET - COREDEP - EQ").sum() / banks["ASSET"].sum()
            for banks in (now.loc[then.index], then)
        ]
        return shares[0] - shares[1]

    def _earlier(self, quarters: int) -> pd.DataFrame:
        """Each bank's filing of some quarters before the one at which it counts."""
        wanted = self.banks["quarter"].map(lambda quarter: periods.shift(quarter, -quarters))
        return self.all[self.all["quarter"] == self.all["bank"].map(wanted)].set_index("bank")


def verdict(is_borne_out: bool, figures: str) -> Verdict:
    return "confirmed" if is_borne_out else "doubted", figures


def check_crowd(raw: RawFilings, position: str, *, to_raised: bool = False) -> Verdict:
    if position not in POSITIONS:
        return "unchecked", position
    rise, breadth = raw.rise(position)
    has_ended = rise < LEAST_RISE or breadth < LEAST_BREADTH
    figures = f"{position} rose {rise:.2%} at {breadth:.0%} of banks"
    return verdict(has_ended or (to_raised and rise < HIGH_RISE), figures)


def check_fall(raw: RawFilings, now: HeadlineStatus, before: HeadlineStatus) -> Verdict:
    def rows(reading: HeadlineStatus, name: str) -> list:
        return reading.published.rows(f"vulnerability.{name}", period=reading.latest.period)

    name = now.headline.indicator.partition(".")[2]
    if name == "most_crowded":
        sides = {row.subject: row.label for row in rows(before, "side_crowding")}
        position = sides[now.headline.subject] or before.latest.label
        return check_crowd(raw, position, to_raised=before.worry is Worry.HIGH)
    if name == "weak_large_banks":  # ranks are the product's own, so only who left is checked
        weak = now.published.rows("vulnerability.weak_large_bank_assets")
        last_filed = raw.absent["quarter"].to_dict()
        figure = now.latest.value + sum(last_filed.get(row.subject) == row.period for row in weak)
    elif recompute := {
        "distressed_assets": raw.distress,
        "recent_failures": raw.failure_share,
        "run_prone_banks": raw.open_to_a_run,
        "wholesale_share": raw.wholesale_change,
    }.get(name):
        figure = recompute()
    else:
        return "unchecked", now.sentence
    return verdict(bisect_right(now.headline.worry.bands, figure) < before.worry, f"{figure:.4g}")


def check_ending(raw: RawFilings, episode: Episode) -> Verdict:
    if episode.indicator == "vulnerability.crowding":
        return check_crowd(raw, episode.subject)
    if episode.indicator == "vulnerability.large_bank_listings":
        has_filed = episode.subject in raw.banks.index.difference(raw.absent.index)
        return verdict(has_filed, "it still files" if has_filed else "it no longer files")
    # Groups are the product's own, so only the banks that it named behind the alert are checked.
    gone = [part.name for part in episode.behind if part.part in raw.absent.index]
    return verdict(not gone, f"absent of those behind it: {', '.join(gone) or 'none'}")


def good_news(home: Path, raw: pd.DataFrame, quarters: list[str]) -> Iterator[tuple[str, ...]]:
    """Each quarter's key messages, and each fall and ending with its verdict."""
    with open_database(load_settings(home)) as database:
        with database.reading() as connection:
            episodes = all_episodes(connection)
        for last, quarter in pairwise(quarters):
            moment, filings = release_of(quarter), RawFilings(raw, quarter)
            earlier = readings(Published.as_of(database, release_of(last)))
            overview = Overview.of(Published.as_of(database, moment), moment.date())
            for message in overview.key_messages(earlier):
                yield quarter, "message", str(message)
            by_key = {key_of(reading): reading for reading in earlier}
            for now in overview.readings:
                before = by_key.get(key_of(now))
                if not (
                    before and before.worry and now.worry is not None and now.worry < before.worry
                ):
                    continue
                fall = f"{now.headline.title}: {before.worry.name} to {now.worry.name}"
                if doubt := now.doubt_about_fall(before.worry, before.settled_period):
                    yield quarter, "not told as good", fall, doubt
                else:
                    yield quarter, *check_fall(filings, now, before), fall
            for episode in episodes:
                if (
                    episode.changed_at == moment
                    and episode.ending
                    and episode.analysis != "monitor"
                ):
                    ending = f"{episode.rule} {episode.subject}: {episode.ending}"
                    if episode.indicator == "vulnerability.failed_bank":
                        continue  # an event, which ends unsent
                    if "it is over" in episode.ending:
                        yield quarter, *check_ending(filings, episode), ending
                    else:
                        yield quarter, "not told as good", ending


def main(folder: str, *span: str) -> None:
    raw, verdicts = pd.read_parquet(FILINGS), Counter()
    raw["quarter"] = pd.to_datetime(raw["REPDTE"]).dt.to_period("Q").astype(str)
    for first, last in [span] if span else CRISES:
        home = Path(folder) / first
        quarters = [periods.shift(first, -1), *map(str, pd.period_range(first, last, freq="Q"))]
        if not home.exists():
            replay(home, raw, quarters)
        for line in good_news(home, raw, quarters):
            print(*line, sep=" | ")
            verdicts[line[1]] += 1
    print(dict(verdicts))


if __name__ == "__main__":
    main(*sys.argv[1:])
