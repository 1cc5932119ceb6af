"""A headline's change, split by cause. The causes are applied one after another."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import copysign, isclose
from typing import Literal, NamedTuple

from monitor.analyses.contract import Headline, Unit
from monitor.store.published import MOST_NAMED, Value

ROUNDING = 1e-12
ROLES = ("stayed", "joined", "left")

Filers = Callable[[str], Collection[str]]  # the banks that filed for a period


class Cause(StrEnum):
    NEW_DATA = "new data"
    REVISED_DATA = "revised data"
    RE_ESTIMATION = "re-estimation"
    SETTINGS_OR_CODE = "changed settings or code"
    DEFINITION = "a change of definition"


class Mover(NamedTuple):
    """A bank or driver behind a headline's change.

    Attributes:
        part: Its identifier.
        name: Its name.
        before: Its part of the earlier value; None if it joined.
        after: Its part of the later value; None if it left.
        change: Its part of the change. In a mean, weight that it gained or lost counts only as
            far as it differs from the rest, so a bank like all others moves nothing by joining.
    """

    part: str
    name: str
    before: float | None
    after: float | None
    change: float

    @property
    def role(self) -> Literal["stayed", "joined", "left"]:
        return "joined" if self.before is None else "left" if self.after is None else "stayed"


class Step(NamedTuple):
    cause: Cause
    values: Sequence[Value]  # once this cause, and all before it, have acted
    adds_periods: bool = False


@dataclass(frozen=True, kw_only=True)
class Bridge:
    headline: Headline
    before: Value | None  # the latest value on each side
    after: Value | None
    causes: Mapping[Cause, float]  # sums to `change`; empty if a side has no number
    movers: Sequence[Mover]  # the foremost of each role that pushed in the change's direction

    @property
    def change(self) -> float | None:
        return sum(self.causes.values()) if self.causes else None


def bridge(
    headline: Headline,
    start: Sequence[Value],
    steps: Sequence[Step],
    filers: tuple[Filers, Filers] | None = None,
) -> Bridge:
    """Split a headline's change by cause, and by who pushed it.

    Args:
        headline: Whose change it is.
        start: The values before any step.
        steps: The causes, in the order in which they act.
        filers: Before and after. A bank that filed and is no part of a total counts as 0 in it,
            and has neither joined nor left.
    """
    end = steps[-1].values if steps else start
    before, after = _latest(_history(headline, start)), _latest(_history(headline, end))
    if before is None or after is None or headline.unit is Unit.LABEL:
        return Bridge(headline=headline, before=before, after=after, causes={}, movers=[])
    old, new = _Parts.of(headline, start, before), _Parts.of(headline, end, after)
    if headline.is_total and filers and old.rows.keys() != new.rows.keys():
        old, new = (
            old.with_zeros(new, filers[0](before.period)),
            new.with_zeros(old, filers[1](after.period)),
        )
    return Bridge(
        headline=headline,
        before=before,
        after=after,
        causes=_causes(headline, before, steps),
        movers=_movers(old, new, _difference(before, after), is_total=headline.is_total),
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
        breaks = (
            row.period
            for row in step.values
            if (row.indicator, row.subject) == (headline.breaks, headline.subject)
        )
        is_redefined = any(reached.period < period <= latest.period for period in breaks)
        causes[Cause.DEFINITION if is_redefined else step.cause] += _difference(reached, latest)
        reached = latest
    # Rounding leaves the last digit over. It goes to the largest cause, never to an absent one.
    largest = max(causes, key=lambda cause: abs(causes[cause]))
    causes[largest] += _difference(before, reached) - sum(causes.values())
    return causes


def _difference(before: Value, after: Value) -> float:
    return (after.value or 0.0) - (before.value or 0.0)


def _history(headline: Headline, values: Iterable[Value]) -> dict[str, Value]:
    wanted = headline.indicator, headline.subject
    rows = (row for row in values if (row.indicator, row.subject) == wanted)
    is_label = headline.unit is Unit.LABEL
    return {row.period: row for row in rows if is_label or row.value is not None}


def _latest(history: Mapping[str, Value]) -> Value | None:
    return history[max(history)] if history else None


class _Parts(NamedTuple):
    rows: Mapping[str, Value]
    weights: Mapping[str, float]  # they sum to 1
    fingerprints: Mapping[str, Value]

    @classmethod
    def of(cls, headline: Headline, values: Iterable[Value], whole: Value) -> "_Parts":
        prefix = f"{headline.subject}/" if headline.subject else ""
        by_indicator: dict[str | None, dict[str, Value]] = defaultdict(dict)
        for row in values:
            if (
                row.period == whole.period
                and row.subject.startswith(prefix)
                and row.value is not None
            ):
                by_indicator[row.indicator][row.subject.removeprefix(prefix)] = row
        rows, weights = by_indicator[headline.parts], by_indicator[headline.weights]
        sizes = {part: weights[part].value or 0.0 if part in weights else 1.0 for part in rows}
        total = sum(sizes.values()) or 1.0
        shares = {part: size / total for part, size in sizes.items()}
        return cls(rows, shares, by_indicator[headline.fingerprints])

    def with_zeros(self, other: "_Parts", filers: Collection[str]) -> "_Parts":
        """Add the other side's parts that filed on this side too."""
        zeros = {
            part: row._replace(value=0.0) for part, row in other.rows.items() if part in filers
        }
        return self._replace(rows={**zeros, **self.rows})

    def value(self, part: str) -> float | None:
        return self.rows[part].value if part in self.rows else None

    def weight(self, parts: Iterable[str]) -> float:
        return sum(self.weights[part] for part in parts)

    def mean(self, parts: Sequence[str]) -> float:
        """What the whole would be if it had only these parts."""
        return sum(self.value(part) or 0.0 for part in parts) / (self.weight(parts) or 1.0)

    def pull(self, part: str, level: float) -> float:
        """How far a part pulls the whole away from a level."""
        return (self.value(part) or 0.0) - self.weights[part] * level


def _movers(before: _Parts, after: _Parts, change: float, *, is_total: bool) -> list[Mover]:
    pushes = (_pushes_on_total if is_total else _pushes_on_mean)(before, after)
    named = {**before.rows, **after.rows}
    for part in before.fingerprints.keys() & after.fingerprints.keys():
        if isclose(
            *(side.fingerprints[part].value or 0 for side in (before, after)), rel_tol=ROUNDING
        ):
            pushes.pop(part, None)  # only the others moved
    pushed = [
        Mover(part, named[part].label or part, before.value(part), after.value(part), push)
        for part, push in sorted(pushes.items())
        if abs(change) >= ROUNDING and push * copysign(1, change) > ROUNDING
    ]
    pushed.sort(key=lambda mover: -abs(mover.change))
    by_role = ([mover for mover in pushed if mover.role == role] for role in ROLES)
    return [mover for movers in by_role for mover in movers[:MOST_NAMED]]


def _pushes_on_total(before: _Parts, after: _Parts) -> dict[str, float]:
    parts = before.rows.keys() | after.rows.keys()
    return {part: (after.value(part) or 0.0) - (before.value(part) or 0.0) for part in parts}


def _pushes_on_mean(before: _Parts, after: _Parts) -> dict[str, float]:
    """The split of Melitz and Polanec (2015): joiners and leavers are set against the stayers."""
    stayed = sorted(before.rows.keys() & after.rows.keys())
    held_before, held_after = before.weight(stayed), after.weight(stayed)
    if not held_before or not held_after:
        return {}
    was, now = before.mean(stayed), after.mean(stayed)
    middle = (was + now) / 2

    def push(part: str) -> float:
        if part not in before.rows:
            return after.pull(part, now)
        if part not in after.rows:
            return -before.pull(part, was)
        return after.pull(part, middle) / held_after - before.pull(part, middle) / held_before

    return {part: push(part) for part in before.rows.keys() | after.rows.keys()}
