"""The analyses that the monitor runs. A new one is a folder and a name in `NAMES`."""

import copyreg
from functools import cache
from importlib import import_module
from typing import Any

from monitor.analyses.contract import Analysis, EntryPoints, Headline, Indicator

NAMES = ("loans", "markets", "sentiment", "credit", "herding", "vulnerability", "solvency")


@cache
def analysis(name: str) -> Analysis[Any]:
    spec: Analysis[Any] = import_module(f"monitor.analyses.{name}.spec").ANALYSIS
    return spec


def analyses() -> list[Analysis[Any]]:
    return [analysis(name) for name in NAMES]


@cache
def indicators() -> dict[str, Indicator]:
    return {
        indicator.name: indicator for analysis in analyses() for indicator in analysis.indicators
    }


def headline(indicator: str, subject: str) -> Headline:
    """The headline that shows an indicator under a subject."""
    declared = analysis(indicator.partition(".")[0]).headlines
    return next(
        shown for shown in declared if (shown.indicator, shown.subject) == (indicator, subject)
    )


# The page caches results by pickling them, and a headline's functions need have no names.
copyreg.pickle(Headline, lambda shown: (headline, (shown.indicator, shown.subject)))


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
    functions: EntryPoints[Any] = import_module(f"monitor.analyses.{name}.run").ENTRY_POINTS
    return functions
