"""What follows from setting finished periods side by side."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

import pandas as pd

from monitor.analyses.contract import Tables
from monitor.analyses.loans.spec import GRAPHS, LAYERS, READINGS
from monitor.analyses.values import Row
from monitor.core import periods


def comparison_periods(known: Iterable[str], months: int) -> dict[str, str]:
    """For each period that has one, the earliest period at most `months` (or one step) before."""
    present, bases = dict.fromkeys(known), {}
    for period in present:
        reach = max(1, months // periods.months_in(period))
        earlier = (periods.shift(period, -steps) for steps in range(reach, 0, -1))
        if base := next((label for label in earlier if label in present), None):
            bases[period] = base
    return bases


def entry_exit_effects(found: pd.DataFrame, bases: Mapping[str, str]) -> Iterator[Row]:
    """What is left of the change in E5 after the like-for-like change."""
    for prefix in READINGS.values():
        ratios = found[found["indicator"] == f"{prefix}absorption_5"]
        ratio = ratios.set_index(["subject", "period"])["value"].to_dict()
        changes = found[found["indicator"] == f"{prefix}like_for_like_change"]
        for _, layer, period, change, span in changes.itertuples(index=False):
            rest = ratio[layer, period] - ratio[layer, bases[period]] - change
            yield f"{prefix}entry_exit_effect", layer, period, round(rest, 12) + 0.0, span


def hub_turnover(pieces: Mapping[str, Tables], bases: Mapping[str, str]) -> Iterator[Row]:
    """The share of a graph's hubs that are new, leaving aside lenders that are new themselves."""

    @cache
    def standing(period: str, layer: str) -> dict[tuple[str, str], dict[str, bool]]:
        return _hub_flags(pieces[period].get(f"{layer}/lenders"))

    for period, base in bases.items():
        for layer in LAYERS:
            for (reading, graph), now in standing(period, layer).items():
                before = standing(base, layer).get((reading, graph), {})
                new = [not before[name] for name, hub in now.items() if hub and name in before]
                if new:
                    indicator, share = f"{READINGS[reading]}hub_turnover", sum(new) / len(new)
                    yield indicator, f"{layer}/{graph}", period, share, f"since {base}"


def _hub_flags(lenders: pd.DataFrame | None) -> dict[tuple[str, str], dict[str, bool]]:
    """By reading and graph, whether each of the graph's lenders is a hub."""
    flags: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
    if lenders is not None:
        for graph in GRAPHS:
            names = ("reading", "lender", f"{graph}_degree", f"{graph}_hub")
            for reading, name, degree, hub in zip(
                *(lenders[n].tolist() for n in names), strict=True
            ):
                if degree:
                    flags[reading, graph][name] = hub
    return flags


def gathered_notes(pieces: Mapping[str, Tables]) -> tuple[str, ...]:
    """Each note once, with the periods that it is about unless that is all of them."""
    about = defaultdict(list)
    for period, piece in pieces.items():
        for note in piece["notes"]["note"]:
            about[note].append(period)
    return tuple(
        f"{note}." if len(when) == len(pieces) else f"{note} ({_listed(when)})."
        for note, when in about.items()
    )


def _listed(labels: list[str]) -> str:
    if len(labels) <= 4:
        return ", ".join(labels)
    return f"{len(labels)} periods from {labels[0]} to {labels[-1]}"
