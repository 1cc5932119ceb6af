"""A briefing without the names of banks and borrowers.

Names are replaced in the briefing's contents, before anything is laid out. Free text that could
hold one, such as a note on the data or a failed file's name, is left out.
"""

from collections import Counter
from dataclasses import replace

from monitor.analyses import registry
from monitor.analyses.contract import Headline
from monitor.briefing.contents import Briefing, Drivers
from monitor.charts.declared import part_of
from monitor.engine.bridge import Bridge, Mover
from monitor.engine.diff import Explanation, Restatement, SettingChange
from monitor.kinds import Kind
from monitor.store.alerts import Episode, Part

WITHHELD = "withheld"
OWN_CHECKS = "monitor."
PUBLIC_KINDS = (Kind.SERIES, Kind.PRICES, Kind.SECTORS)


class Mask:
    """Numbers each name as it first appears, so that it has one alias throughout a briefing."""

    def __init__(self) -> None:
        self.hidden: set[str] = set()
        self._aliases: dict[tuple[str, str, str], str] = {}
        self._counts: Counter[str] = Counter()

    def over(self, briefing: Briefing) -> Briefing:
        return replace(
            briefing,
            alerts=[self._episode(each) for each in briefing.alerts],
            explanations=[self._explanation(each) for each in briefing.explanations],
            drivers=[self._drivers(each) for each in briefing.drivers],
            notes={},
            is_masked=True,
        )

    def named_in(self, text: str) -> list[str]:
        """The hidden names that a text gives away."""
        found = (name for name in self.hidden if name.casefold() in text.casefold())
        return sorted(name for name in found if not name.isdigit())

    def _episode(self, episode: Episode) -> Episode:
        parts = tuple(self._part(episode.dataset, episode.subject, each) for each in episode.behind)
        if not episode.dataset:  # a failed job, which quotes files and their rows
            return replace(episode, subject="", reading=f"The details are {WITHHELD}.")
        if alias := self._alias(episode.dataset, episode.indicator, episode.subject, ""):
            reading = f"{alias}: {episode.value:.4g} against a threshold of {episode.threshold:g}."
            untitled = replace(episode, rule=WITHHELD, title=episode.indicator)
            return replace(untitled, subject=alias, reading=reading, behind=())
        return replace(episode, behind=parts)

    def _drivers(self, drivers: Drivers) -> Drivers:
        whole = drivers.reading.run.dataset, drivers.reading.headline.subject
        return replace(drivers, parts=[self._part(*whole, each) for each in drivers.parts])

    def _part(self, dataset: str, whole: str, part: Part) -> Part:
        alias = self._alias(dataset, part.indicator, _joined(whole, part.part), part.name)
        return part._replace(part=alias, name=alias) if alias else part

    def _explanation(self, explanation: Explanation) -> Explanation:
        return replace(
            explanation,
            bridges=[self._bridge(explanation.after.dataset, each) for each in explanation.bridges],
            restated=[_restatement(each) for each in explanation.restated],
            settings=[_setting(each) for each in explanation.settings],
        )

    def _bridge(self, dataset: str, bridge: Bridge) -> Bridge:
        movers = [self._mover(dataset, bridge.headline, each) for each in bridge.movers]
        return replace(bridge, movers=movers)

    def _mover(self, dataset: str, headline: Headline, mover: Mover) -> Mover:
        subject = _joined(headline.subject, mover.part)
        alias = self._alias(dataset, headline.parts or "", subject, mover.name)
        return mover._replace(part=alias, name=alias) if alias else mover

    def _alias(self, dataset: str, indicator: str, subject: str, name: str) -> str | None:
        """None where the indicator's subjects are known to be nobody's secret."""
        declared = registry.indicators().get(indicator)
        if indicator.startswith(OWN_CHECKS) or (declared and not declared.confidential):
            return None
        noun = part_of(indicator).capitalize()
        # The name comes last, and may itself hold a slash.
        identity = subject.split("/", declared.subject.count("/") if declared else 0)[-1]
        if (dataset, noun, identity) not in self._aliases:
            self._counts[noun] += 1
            self._aliases[dataset, noun, identity] = f"{noun} {self._counts[noun]}"
        self.hidden |= {identity, name or identity}
        return self._aliases[dataset, noun, identity]


def _joined(whole: str, part: str) -> str:
    return f"{whole}/{part}" if whole else part


def _restatement(row: Restatement) -> Restatement:
    """A bank's total assets would identify it as surely as its name."""
    if row.kind in PUBLIC_KINDS:
        return row
    return Restatement(row.kind, WITHHELD, "", row.period, "", None, None)


def _setting(change: SettingChange) -> SettingChange:
    """Settings can list banks, as values and as keys."""
    name, _, within = change.name.partition(".")
    if not within and all(isinstance(value, int | float | None) for value in change[1:]):
        return change
    return SettingChange(name, WITHHELD, WITHHELD)
