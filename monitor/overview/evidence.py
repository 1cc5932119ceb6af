"""What may stand between a better figure and good news: absent banks, and too little coverage.

Headlines and alerts both ask here before a worry falls or an alert ends as over.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from monitor.analyses import registry
from monitor.analyses.contract import LEAST_COVERAGE, WITH_ABSENT, Absence
from monitor.engine.planning import scope_of
from monitor.kinds import Kind
from monitor.store.loads import Hold, holds
from monitor.store.published import Part, Published, Value
from monitor.store.runs import Run

HELD = "held"
# For each reason, what stands beside a name and what is said of several banks.
REASONS = {
    Absence.FAILED: ("failed", "have failed"),
    HELD: ("held", "are held as a possible slip"),
    Absence.LEFT_OUT: ("left out", "are left out as unusable"),
    Absence.NOT_FILED: ("not filed", "have not filed"),
}
YEAR_RAN_OUT = (
    "Banks that failed or stopped filing a year ago no longer count, so this is not taken "
    "as an improvement."
)


class Absentee(NamedTuple):
    """A weak or large bank that is absent in a period."""

    bank: str
    reason: str  # an `Absence`, or `HELD`
    row: Value

    @property
    def part(self) -> Part:
        """The bank as it is named behind a headline."""
        name = f"{self.row.label or self.bank} ({REASONS[self.reason][0]})"
        return Part(self.row.indicator, self.row.subject, name, self.row.value or 0.0)


@dataclass(frozen=True)
class Evidence:
    """What one run says of how far an indicator's values can be relied on.

    Attributes:
        indicator: Its name.
        read: Gives all of the run's values of an indicator. Each is read when first needed.
        held: Gives the banks that have rows held.
    """

    indicator: str = ""
    read: Callable[[str], Sequence[Value]] = lambda indicator: ()
    held: Callable[[], Collection[str]] = frozenset

    @classmethod
    def of(cls, indicator: str, published: Published, run: Run) -> "Evidence":
        def read(name: str) -> Sequence[Value]:
            is_declared = name in registry.indicators()
            return published.rows(name, dataset=run.dataset) if is_declared else ()

        def held() -> set[str]:
            with published.database.reading() as connection:
                awaited = [hold for hold in holds(connection, run.known_at) if awaits(run, hold)]
            return {subject for hold in awaited for subject in hold.subjects}

        return cls(indicator, read, held)

    @property
    def indicators(self) -> list[str]:
        """The declared indicators that it reads, which a replay must keep."""
        names = (self.indicator + WITH_ABSENT, self._coverage_name, *self._roll_call_names)
        return [name for name in names if name in registry.indicators()]

    def with_absent(self, subject: str, period: str) -> float | None:
        """The value with every absent bank at its last filing; None if it is no different."""
        return self._companions.get((subject, period))

    def coverage(self, subject: str, period: str) -> float | None:
        """The share that a value covers of what it speaks of, if that is published."""
        while (subject, period) not in self._coverage and subject:
            subject = subject.rpartition("/")[0]
        return self._coverage.get((subject, period))

    def coverage_gap(self, subject: str, period: str) -> str:
        """In words, that a value covers too little to be judged; empty if it covers enough."""
        share = self.coverage(subject, period)
        if share is None or share >= LEAST_COVERAGE:
            return ""
        declared = registry.indicators()[self._coverage_name]
        whole = declared.unit.removeprefix("share of ")
        return f"{declared.uncovered.format(period=period)} {1 - share:.0%} of {whole}"

    def absentees(self, period: str) -> list[Absentee]:
        """The weak or large banks that still count at their last filings, the largest first."""
        counted = [bank for bank in self._absentees[period] if bank.reason != Absence.LAPSED]
        return sorted(counted, key=lambda bank: -(bank.row.value or 0.0))

    def absence_of(self, subject: str, period: str) -> str | None:
        """Why the bank that a subject names is absent, if it is among the weak or large."""
        reasons = {absentee.bank: absentee.reason for absentee in self._absentees[period]}
        return reasons.get(self._bank_of(subject))

    def is_held(self, subject: str) -> bool:
        """Whether the bank that a subject names has rows held."""
        return self._bank_of(subject) in self._held

    def has_lapses(self, period: str) -> bool:
        """Whether some bank's year of absence ran out with a period."""
        return (Absence.LAPSED, period) in self._counts

    def is_break(self, subject: str, period: str) -> bool:
        """Whether a period starts a new definition of the headline that shows the indicator."""
        return any(
            (row.subject, row.period) == (subject, period)
            for name in self._break_names
            for row in self.read(name)
        )

    def who_is_absent(self, period: str, among: Iterable[Absentee] = ()) -> str:
        """Such as "banks that have failed or have not filed", of some absentees or else of all."""
        reasons = {absentee.reason for absentee in among}
        if not reasons:
            reasons = {reason for reason, counted_in in self._counts if counted_in == period}
            reasons |= {HELD} if self._held and Absence.NOT_FILED in reasons else set()
        said = [words for reason, (_, words) in REASONS.items() if reason in reasons]
        return f"banks that {' or '.join(said) or 'are absent'}"

    def _bank_of(self, subject: str) -> str:
        """The bank that a subject names. It comes last, and may itself hold a slash."""
        declared = registry.indicators().get(self.indicator)
        if not (declared and declared.confidential):
            return ""
        return subject.split("/", declared.subject.count("/"))[-1]

    @property
    def _coverage_name(self) -> str:
        declared = registry.indicators().get(self.indicator)
        return (declared and declared.coverage) or ""

    @property
    def _roll_call_names(self) -> tuple[str, str]:
        analysis = self.indicator.partition(".")[0]
        return f"{analysis}.absent_banks", f"{analysis}.absent_bank"

    @property
    def _break_names(self) -> set[str]:
        headlines = (headline for spec in registry.analyses() for headline in spec.headlines)
        return {
            headline.breaks
            for headline in headlines
            if headline.breaks and headline.indicator == self.indicator
        }

    def _values(self, indicator: str) -> dict[tuple[str, str], float | None]:
        return {(row.subject, row.period): row.value for row in self.read(indicator)}

    @cached_property
    def _companions(self) -> dict[tuple[str, str], float | None]:
        return self._values(self.indicator + WITH_ABSENT)

    @cached_property
    def _coverage(self) -> dict[tuple[str, str], float | None]:
        return self._values(self._coverage_name)

    @cached_property
    def _counts(self) -> set[tuple[str, str]]:
        return {key for key, count in self._values(self._roll_call_names[0]).items() if count}

    @cached_property
    def _held(self) -> Collection[str]:
        return self.held()

    @cached_property
    def _absentees(self) -> dict[str, list[Absentee]]:
        by_period = defaultdict(list)
        for row in self.read(self._roll_call_names[1]):
            reason, _, bank = row.subject.partition("/")
            is_held = reason == Absence.NOT_FILED and bank in self._held
            by_period[row.period].append(Absentee(bank, HELD if is_held else reason, row))
        return by_period


def awaits(run: Run, hold: Hold) -> bool:
    """Whether a run would read some of the held rows."""
    scope = scope_of(run)
    if hold.kind == Kind.SERIES:
        return not hold.subjects.isdisjoint(scope.series)
    return hold.kind in scope.kinds and hold.dataset == run.dataset
