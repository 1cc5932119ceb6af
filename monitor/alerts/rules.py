"""Alert rules: the defaults, overlaid by the user's, and how their measures are written."""

import glob
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from hashlib import sha256
from string import Formatter
from typing import Any, Literal, Self, get_args

from pydantic import Field, ValidationError, field_validator, model_validator

from monitor.analyses import registry
from monitor.analyses.contract import Indicator, Unit, default_rules
from monitor.core.models import Frozen
from monitor.core.notes import Note
from monitor.core.words import counted
from monitor.errors import MonitorError
from monitor.settings import FILE_NAME, Settings, explain_faults
from monitor.settings.alerts import Addresses

Severity = Literal["critical", "warning", "info"]
Measure = Literal["level", "change", "percentile"]
SEVERITIES: tuple[str, ...] = get_args(Severity)  # gravest first

OWN = "monitor"  # takes the place of an analysis's name
OVERDUE, FAILURES, REVISION = "monitor.days_overdue", "monitor.failures", "monitor.revision"
HELD, IDLE = "monitor.rows_held", "monitor.idle_rules"
# What the monitor measures about itself, and in which unit.
OWN_INDICATORS = {
    OVERDUE: "days overdue",
    FAILURES: "failed attempts",
    REVISION: "usual moves",
    HELD: "rows held",
    IDLE: "idle rules",
}
PERCENTILE = "past-only percentile"  # as an alert stores that measure
LOADED = "series.value"  # the indicator of a rule on a loaded series

_FIELDS = dict.fromkeys(("value", "level", "threshold"), 1.0) | dict.fromkeys(
    ("dataset", "subject", "period", "label", "points"), "text"
)


class RuleOutcome(Frozen):
    """What a backtest scores a rule on in place of the stress events.

    Each unbroken spell of one series beyond a threshold is an event, and an alert is credited
    with it if it was firing in the `within_days` before.
    """

    title: str = Field(min_length=1)  # such as "a fall of 15%"
    indicator: str
    subject: str = ""
    measure: Measure = "level"
    lag: int = 1
    above: float | None = None
    below: float | None = None
    within_days: int = Field(ge=1, le=3660)

    def as_rule(self) -> "Rule":
        """The rule whose alerts would be these events."""
        condition = self.model_dump(exclude={"subject", "within_days"})
        return Rule(name="outcome", subject=glob.escape(self.subject), **condition)

    @model_validator(mode="after")
    def _is_a_condition(self) -> Self:
        try:
            self.as_rule()
        except ValidationError as error:
            raise ValueError(explain_faults(error)) from None
        return self


class Rule(Frozen):
    """A condition on an indicator. docs/alerts.md describes each field."""

    name: str = Field(pattern=r"^[A-Za-z][\w.-]*$")
    title: str = ""
    enabled: bool = True
    indicator: str
    series: str = ""
    dataset: str = "*"
    subject: str = "*"
    measure: Measure = "level"
    lag: int = Field(default=1, ge=1, le=1000)
    above: float | None = None
    below: float | None = None
    persistence: int = Field(default=1, ge=1)
    severity: Severity = "warning"
    kind: Literal["describes", "warns"] = "describes"
    briefing_only: bool = False
    outcome: RuleOutcome | None = None
    recipients: Addresses = ()
    reading: str = ""
    behind: tuple[str, ...] = ()

    @property
    def analysis(self) -> str:
        return self.indicator.partition(".")[0]

    @property
    def heading(self) -> str:
        return self.title or self.name

    @property
    def digest(self) -> str:
        return _digest(self.model_dump_json())

    @property
    def condition_digest(self) -> str:
        """Of all that decides when the rule fires and what it is scored on, and nothing else."""
        fields = {"indicator", "subject", "measure", "lag", "above", "below", "persistence"}
        return _digest(self.model_dump_json(include={*fields, "outcome"}))

    @property
    def measured(self) -> str:
        """What is compared with the threshold, in words."""
        if self.measure == "change":
            return f"change over {counted(self.lag, 'period')}"
        if self.measure == "percentile":
            return PERCENTILE
        return OWN_INDICATORS.get(self.indicator, "level")

    @property
    def condition(self) -> str:
        limits = {"above": self.above, "below": self.below}
        beyond = " or ".join(f"{side} {at:g}" for side, at in limits.items() if at is not None)
        lasting = f" for {self.persistence} periods" if self.persistence > 1 else ""
        return f"{self.measured} {beyond}{lasting}"

    def applies_to(self, dataset: str, subject: str | None = None) -> bool:
        subject_fits = subject is None or fnmatchcase(subject, self.subject)
        return subject_fits and fnmatchcase(dataset, self.dataset)

    def crossed(self, value: float) -> float | None:
        """The threshold that a value is strictly beyond, if any."""
        if self.above is not None and value > self.above:
            return self.above
        return self.below if self.below is not None and value < self.below else None

    @model_validator(mode="before")
    @classmethod
    def _series_is_a_subject(cls, written: dict[str, Any]) -> dict[str, Any]:
        if not (series := written.get("series")):
            return written
        if written.keys() & {"indicator", "dataset", "subject"}:
            raise ValueError("`series` takes the place of `indicator`, `dataset` and `subject`")
        return written | {"indicator": LOADED, "subject": glob.escape(str(series))}

    @field_validator("indicator")
    @classmethod
    def _indicator_exists(cls, name: str) -> str:
        return name if name in (LOADED, *OWN_INDICATORS) else find_indicator(name).name

    @field_validator("reading")
    @classmethod
    def _reading_can_be_filled(cls, reading: str) -> str:
        for _, field, _, _ in Formatter().parse(reading):
            if field is not None and field not in _FIELDS:
                raise ValueError(f"{{{field}}} is not one of {', '.join(_FIELDS)}")
        try:
            reading.format(**_FIELDS)
        except LookupError:
            raise ValueError("a number format cannot hold braces") from None
        return reading

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        limits = [limit for limit in (self.below, self.above) if limit is not None]
        faults = {
            "needs `above` or `below`": not limits,
            "name a loaded series with `series`": self.indicator == LOADED and not self.series,
            f"{self.indicator} has no subjects, so leave `subject` out": (
                self.analysis in registry.NAMES
                and not find_indicator(self.indicator).subject
                and not fnmatchcase("", self.subject)
            ),
            "`below` is over `above`, so it would always fire": limits != sorted(limits),
            'only `measure = "change"` takes a `lag`': self.lag > 1 and self.measure != "change",
            "a percentile's threshold lies between 0 and 100": self.measure == "percentile"
            and not all(0 < limit < 100 for limit in limits),
            f"`behind` takes only indicators of {self.analysis}": any(
                not find_indicator(name).name.startswith(f"{self.analysis}.")
                for name in self.behind
            ),
            f"`outcome` takes only an indicator of {self.analysis}": (
                self.outcome is not None and self.outcome.as_rule().analysis != self.analysis
            ),
            f"{self.indicator} is judged only by its level, with `above` and no `persistence`": (
                self.indicator in OWN_INDICATORS
                and (self.measure, self.below, self.persistence) != ("level", None, 1)
            ),
        }
        for fault, applies in faults.items():
            if applies:
                raise ValueError(fault)
        return self


@dataclass(frozen=True)
class Rulebook:
    """The rules in force.

    A faulty rule is left out, or left at its default, so that the others still apply.
    """

    rules: dict[str, Rule]  # the enabled ones
    faults: dict[str, Note]  # by the rule's name
    defaults_digest: str  # changes when an upgrade changes the default rules
    written_by_user: frozenset[str] = frozenset()  # the names of new rules and changed defaults

    @property
    def moved_thresholds(self) -> dict[str, tuple[str, float]]:
        """The datasets and `above` of each default rule that the user gave another threshold."""
        defaults = {rule["name"]: Rule.model_validate(rule) for rule in _defaults()}
        return {
            name: (rule.dataset, rule.above)
            for name, rule in self.rules.items()
            if (default := defaults.get(name))
            and (rule.indicator, rule.measure) == (default.indicator, default.measure)
            and rule.above is not None
            and rule.above != default.above
        }


def rulebook(settings: Settings) -> Rulebook:
    written = {rule["name"]: rule for rule in _defaults()}
    rules = {name: Rule.model_validate(rule) for name, rule in written.items()}
    faults = {}
    for place, given in enumerate(settings.rules, start=1):
        name = str(given.get("name", f"number {place}"))
        try:
            if any(earlier.get("name") == name for earlier in settings.rules[: place - 1]):
                raise ValueError("an earlier rule has this name")
            rules[name] = _overlay_rule(written, name, given)
        except ValueError as error:
            cause = explain_faults(error) if isinstance(error, ValidationError) else str(error)
            faults[name] = Note(cause).placed(f"Rule {name} in {FILE_NAME}")
    enabled = {name: rule for name, rule in rules.items() if rule.enabled}
    by_user = frozenset(str(given.get("name")) for given in settings.rules)
    return Rulebook(enabled, faults, _digest(repr(written)), by_user)


def rules_named(rules: Mapping[str, Rule], pattern: str) -> list[Rule]:
    """The rules whose names match a glob. That none does is an error."""
    if matches := [rule for name, rule in rules.items() if fnmatchcase(name, pattern)]:
        return matches
    raise MonitorError(f"No rule in force is named {pattern!r}{_suggestion(pattern, rules) or '.'}")


def find_indicator(name: str) -> Indicator:
    """The indicator of a name. An unknown one is a `ValueError` that suggests another."""
    if name not in (known := registry.indicators()):
        raise ValueError(f"there is no indicator {name!r}{_suggestion(name, known)}")
    return known[name]


def indicator_of(name: str) -> Indicator:
    """An indicator, or a blank one, since an alert outlives one that a later version drops."""
    return registry.indicators().get(name) or Indicator(
        name=name, subject="", unit="", meaning=name
    )


def scale_of(indicator: str, measure: str) -> tuple[int, str]:
    """The factor and suffix with which a rule's measure is written, as its headline would be."""
    shown_as = indicator_of(indicator).shown_as
    if shown_as not in (Unit.PERCENT, Unit.POINTS) or measure in ("percentile", PERCENTILE):
        return 1, ""
    return 100, "%" if shown_as is Unit.PERCENT and measure == "level" else " points"


def in_unit(indicator: str, measure: str, value: float, digits: int = 4) -> str:
    """What a rule measures, to some significant digits, in the unit of `scale_of`."""
    factor, unit = scale_of(indicator, measure)
    rounded = float(f"{factor * value:.{max(digits, len(f'{abs(factor * value):.0f}'))}g}")
    suffix = unit.removesuffix("s") if abs(rounded) == 1 else unit
    return f"{rounded:z,.15g}{suffix}".replace("-", "−")


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def _suggestion(name: str, known: Mapping[str, object]) -> str:
    close = get_close_matches(name, known, n=1)
    return f". Did you mean {close[0]}?" if close else ""


def _overlay_rule(defaults: Mapping[str, dict[str, Any]], name: str, given: dict[str, Any]) -> Rule:
    """A user's rule, on top of any default of its name."""
    if name not in defaults and not given.keys() & {"indicator", "series"}:
        raise ValueError(
            f"it has no `indicator`, and no default rule has its name{_suggestion(name, defaults)}"
        )
    default = defaults.get(name, {})
    for side, other in (("above", "below"), ("below", "above")):
        # The default's title and reading would be false of an alert on the other side.
        adds_a_side = side in default and other in given.keys() - default.keys()
        if adds_a_side and not given.keys() & {side, "indicator", "reading"}:
            raise ValueError(
                f"the default fires `{side}` a threshold of {default['indicator']}, not `{other}`. "
                f"Give `{side}`, or both if you mean both"
            )
    return Rule.model_validate(default | given)


def _defaults() -> Iterator[dict[str, Any]]:
    for package in [*(f"monitor.analyses.{name}" for name in registry.NAMES), "monitor.alerts"]:
        yield from default_rules(package).values()
