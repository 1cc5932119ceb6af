"""How fresh each dataset is, and in words what is therefore not known."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple

from monitor.analyses import registry
from monitor.core import periods
from monitor.core.clock import end_of
from monitor.core.words import listed
from monitor.overview.evidence import awaits
from monitor.store.loads import Hold, holds
from monitor.store.published import Published
from monitor.store.runs import Run

State = Literal["current", "overdue", "held", "too little data", "no data"]


class Freshness(NamedTuple):
    analysis: str
    dataset: str | None
    state: State
    data_through: str | None
    run: int | None


def freshness(published: Published, today: date) -> list[Freshness]:
    """Each dataset's state on a day, and each analysis that has none."""
    with published.database.reading() as connection:
        held = holds(connection, end_of(today))
    states = []
    for name in registry.NAMES:
        runs = [run for run in published.runs.values() if run.analysis == name]
        states += [
            Freshness(name, run.dataset, _state(run, today, held), run.data_through, run.id)
            for run in runs
        ]
        if not (runs or registry.analysis(name).unlisted_without_data):
            states.append(Freshness(name, None, "no data", None, None))
    return states


def _state(run: Run, today: date, held: Sequence[Hold]) -> State:
    if run.data_through is None:
        return "too little data"
    if run.is_overdue(today):
        return "overdue"
    return "held" if any(awaits(run, hold) for hold in held) else "current"


def data_name(state: Freshness) -> str:
    """Such as "balance sheets (us)". Two analyses of the same data give the same name."""
    return f"{registry.analysis(state.analysis).data_noun} ({state.dataset})"


def _results_name(state: Freshness) -> str:
    return f"{registry.analysis(state.analysis).title.lower()} ({state.dataset})"


def last_day_of(state: Freshness) -> date:
    """The day on which a dataset's data ends."""
    return periods.last_day(state.data_through) if state.data_through else date.min


def gaps_in_words(gaps: Sequence[Freshness], every: Sequence[Freshness]) -> Iterator[str]:
    """A sentence for each way in which some datasets, among `every` one, are not current."""

    def unknown(gap: Freshness) -> str:
        """The data, unless another analysis has read further in it."""
        alike = (other for other in every if data_name(other) == data_name(gap))
        return (
            _results_name(gap)
            if max(map(last_day_of, alike)) > last_day_of(gap)
            else data_name(gap)
        )

    if held := [data_name(gap) for gap in gaps if gap.state == "held"]:
        yield f"New data on {listed(held)} is held as a possible slip."
    if short := [gap for gap in gaps if gap.state == "too little data"]:
        yield f"There is too little data for {listed([*map(_results_name, short)])}."
    if late := [gap for gap in gaps if gap.state == "overdue"]:
        ends = [f"of {unknown(gap)} after {gap.data_through}" for gap in late]
        yield f"Nothing is known {listed(ends, 'or')}."
