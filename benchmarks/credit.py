"""The credit cycle: all countries' gaps beside statsmodels, and the figures of its manual page.

python -m benchmarks.credit
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from benchmarks.harness import Case, Contest
from monitor.analyses.credit.measures import credit_gap
from monitor.analyses.credit.settings import BIS_COUNTRIES, EURO_AREA
from tests.credit.helpers import CYCLE, bis_series, indicators_of, refitted_gap


def ratios() -> list[pd.Series]:
    by_name = bis_series().groupby("series")["value"]
    codes = (*BIS_COUNTRIES, EURO_AREA)
    return [by_name.get_group(f"Q:{code}:P:A:M:770:A").reset_index(drop=True) for code in codes]


def all_gaps(scratch: Path) -> Contest:
    loaded = ratios()
    return Contest(
        ours=lambda: list(map(credit_gap, loaded)), peer=lambda: list(map(refitted_gap, loaded))
    )


CASES = [
    Case(
        name="credit gaps",
        size="44 countries, every quarter",
        prepare=all_gaps,
        peer="statsmodels' hpfilter on a growing window",
        target_ratio=100,
    )
] * CYCLE.is_dir()


def print_speed() -> None:
    contest, seconds, gaps = all_gaps(Path()), [], []
    assert contest.peer
    for action in (contest.ours, contest.peer):
        start = time.process_time()
        gaps.append(action())
        seconds.append(time.process_time() - start)
    difference = (pd.concat(gaps[0]) - pd.concat(gaps[1])).abs().max()
    print(
        f"CPU: {seconds[0]:.3f} s against {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.0f} times "
        f"as fast. The gaps differ by at most {difference:.1g} points."
    )


def country_years() -> pd.DataFrame:
    """Each second quarter outside a crisis, and whether one began in the next three years."""
    crises, frames = pd.read_csv(CYCLE / "crises.csv"), []
    for country in BIS_COUNTRIES:
        years = np.arange(1970, 2023)
        frame = indicators_of(bis_series(), country).reindex([f"{year}Q2" for year in years])
        frame = frame.assign(year=years, followed=False, inside=False)
        for start, end in crises.loc[crises["country"] == country, ["start", "end"]].to_numpy():
            frame["followed"] |= frame["year"].between(start - 3, start - 1)
            frame["inside"] |= frame["year"].between(start, end)
        frames.append(frame[~frame["inside"]])
    return pd.concat(frames, ignore_index=True)


def print_record(years: pd.DataFrame) -> None:
    gaps, zones = years["gap"].dropna(), years["red_zone"].dropna()
    signals = {
        "any year": gaps.notna(),
        "gap over 2 points": gaps > 0.02,
        "gap over 10 points": gaps > 0.10,
        "red zone": zones > 0,
    }
    print("signal | a crisis followed | on before a crisis | on in other years | since 2012")
    for name, is_on in signals.items():
        followed, is_recent = years["followed"][is_on.index], years["year"][is_on.index] >= 2012
        shares = followed[is_on].mean(), is_on[followed].mean(), is_on[~followed].mean()
        recent = f"{followed[is_on & is_recent].sum()} of {(is_on & is_recent).sum()}"
        print(" | ".join([name, *(f"{share:.0%}" for share in shares), recent]))
    before, other = (gaps[years["followed"] == side] for side in (True, False))
    print(f"The gap's AUC: {mannwhitneyu(before, other).statistic / len(before) / len(other):.2f}")


if __name__ == "__main__":
    print_record(country_years())
    print_speed()
