"""A headline's change, split by cause. The causes are applied one after another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from monitor.analyses.contract import Headline
from monitor.store.published import Value

MOST_MOVERS = 5


class Cause(StrEnum):
    NEW_DATA = "new data"
    REVISED_DATA = "revised data"
    RE_ESTIMATION = "re-estimation"
    SETTINGS_OR_CODE = "changed settings or code"


class Mover(NamedTuple):
    """A bank or driver, with its part of the headline on each side; None where it had none."""

    part: str
    name: str
    before: float | None
    after: float | None

    @property
    def change(self) -> float:
        return (self.after or 0.0) - (self.before or 0.0)


class Step(NamedTuple):
    cause: Cause
    values: Sequence[Value]  # once this cause, and all before it, have acted
    adds_periods: bool = False


@dataclass(frozen=True, kw_only=True)
class Bridge:
    headline: Headline
    before: Value | None  # the latest value on each side
    after: Value | None
    causes: Mapping[Cause, float]  # sums to `change`; empty if a side has no value
    movers: Sequence[Mover]

    @property
    def change(self) -> float | None:
        return sum(self.causes.values()) if self.causes else None


def bridge(headline: Headline, start: Sequence[Value], steps: Sequence[Step]) -> Bridge:
    end = steps[-1].values if steps else start
    before, after = _latest(_history(headline, start)), _latest(_history(headline, end))
    if before is None or after is None:
        return Bridge(headline=headline, before=before, after=after, causes={}, movers=[])
    return Bridge(
        headline=headline,
        before=before,
        after=after,
        causes=_causes(headline, before, steps),
        movers=_movers(_parts(headline, start, before), _parts(headline, end, after)),
    )


def _causes(headline: Headline, before: Value, steps: Sequence[Step]) -> dict[Cause, float]:
    causes, reached = dict.fromkeys(Cause, 0.0), before
    for step in steps:
        history = _history(headline, step.values)
        latest = _latest(history) or reached
        if step.adds_periods and latest.period != reached.period:
            # What later periods do to the figure for an earlier one is the model's refitting.
            refitted = history.get(reached.period, reached)
            causes[Cause.RE_ESTIMATION] += _difference(reached, refitted)
            reached = refitted
        causes[step.cause] += _difference(reached, latest)
        reached = latest
    # Rounding leaves the last digit over. It goes to the largest cause, never to an absent one.
    largest = max(causes, key=lambda cause: abs(causes[cause]))
    causes[largest] += _difference(before, reached) - sum(causes.values())
    return causes


def _difference(before: Value, after: Value) -> float:
    return (after.value or 0.0) - (before.value or 0.0)


def _history(headline: Headline, values: Iterable[Value]) -> dict[str, Value]:
    wanted = headline.indicator, headline.subject
    own = (row for row in values if (row.indicator, row.subject) == wanted)
    return {row.period: row for row in own if row.value is not None}


def _latest(history: Mapping[str, Value]) -> Value | None:
    return history[max(history)] if history else None


def _parts(headline: Headline, values: Iterable[Value], whole: Value) -> dict[str, Value]:
    prefix = f"{headline.subject}/" if headline.subject else ""
    return {
        row.subject.removeprefix(prefix): row
        for row in values
        if (row.indicator, row.period) == (headline.parts, whole.period)
        and row.subject.startswith(prefix)
    }


def _movers(before: Mapping[str, Value], after: Mapping[str, Value]) -> list[Mover]:
    movers = [
        Mover(
            part,
            row.label or part,
            *(side[part].value if part in side else None for side in (before, after)),
        )
        for part, row in sorted({**before, **after}.items())
    ]
    movers.sort(key=lambda mover: -abs(mover.change))
    return [mover for mover in movers[:MOST_MOVERS] if mover.change]
