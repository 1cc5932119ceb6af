"""The analyses that the monitor runs. A new one is a folder and a name in `NAMES`."""

from functools import cache
from importlib import import_module
from typing import Any

from monitor.analyses.contract import Analysis, EntryPoints, Indicator

NAMES = ("loans", "markets", "sentiment", "herding", "vulnerability")


@cache
def analysis(name: str) -> Analysis[Any]:
    spec: Analysis[Any] = import_module(f"monitor.analyses.{name}.spec").ANALYSIS
    return spec


def analyses() -> list[Analysis[Any]]:
    return [analysis(name) for name in NAMES]


@cache
def indicators() -> dict[str, Indicator]:
    return {each.name: each for analysis in analyses() for each in analysis.indicators}


def unit_of(indicator: str) -> str:
    """An indicator's unit in words. Stored alerts may name one that is since gone."""
    declared = indicators().get(indicator)
    return declared.unit if declared else ""


def part_name_of(indicator: str) -> str:
    """What the last part of an indicator's subjects names, such as "lender"."""
    declared = indicators().get(indicator)
    return declared.subject.rpartition("/")[2].strip("<>") if declared else "name"


def entry_points(name: str) -> EntryPoints[Any]:
    """The analysis's functions. This is the import that loads its numerical kernels."""
    found: EntryPoints[Any] = import_module(f"monitor.analyses.{name}.run").ENTRY_POINTS
    return found
