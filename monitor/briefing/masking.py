"""A briefing for people who are not to learn of any one bank.

Its records are masked before anything is laid out. Free text that could hold a name, such as a
note on the data or a failed file's name, is left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from monitor.alerts.listing import Alert
from monitor.briefing.contents import Briefing
from monitor.charts.figure import Results
from monitor.core.notes import Note
from monitor.engine.bridge import Bridge
from monitor.engine.diff import Explanation, SettingChange
from monitor.kinds import Kind
from monitor.overview.masking import (
    WITHHELD,
    MaskedPublished,
    MaskedStatus,
    WithheldError,
    as_shown,
    is_about_banks,
    is_public,
)

PUBLIC_KINDS = (Kind.SERIES, Kind.PRICES, Kind.SECTORS)


def masked_briefing(briefing: Briefing) -> Briefing:
    """The briefing made anew of what may be shown, so that a part which is not named is lost."""
    then = MaskedPublished(briefing.baseline.published)
    now = MaskedPublished(briefing.published, briefing.baseline.published)
    return Briefing(
        published=now,
        moment=briefing.moment,
        baseline=briefing.baseline._replace(published=then),
        overview=now.overview(briefing.overview),
        earlier=[MaskedStatus.of(reading, then) for reading in briefing.earlier],
        alerts=list(_mask_alerts(briefing, now)),
        explanations=[_mask_explanation(change, then, now) for change in briefing.explanations],
        unexplained=briefing.unexplained,
        watch_lists=[],
        follow_up=briefing.follow_up.masked(),
        results=[
            _MaskedResults(results.database, results.run, results.events, published=now)
            if is_about_banks(results.run.analysis)
            else results
            for results in briefing.results
        ],
        notes={},
        left_out=[*map(_mask_caveat, briefing.left_out)],
        entered_later=briefing.entered_later,
        is_simulated=briefing.is_simulated,
        is_masked=True,
    )


@dataclass(frozen=True, kw_only=True)
class _MaskedResults(Results):
    """A run's masked values, and none of its tables."""

    published: MaskedPublished

    @property
    def table_names(self) -> list[str]:
        return []

    def values(self, indicator: str, subject: str = "*", period: str | None = None) -> pd.DataFrame:
        return self.published.frame(indicator, dataset=self.dataset, subject=subject, period=period)

    def table(self, name: str) -> Any:
        raise WithheldError


def _mask_alerts(briefing: Briefing, published: MaskedPublished) -> Iterator[Alert]:
    """The alerts as they may be told.

    A comment on an alert whose words are withheld is withheld too, for it may repeat them.
    """
    alerts = {alert.episode.id: alert for alert in briefing.alerts}
    for episode in published.episodes(alert.episode for alert in alerts.values()):
        alert = alerts[episode.id]
        remarks = alert.remarks if episode.reading == alert.episode.reading else []
        yield replace(alert, episode=episode, remarks=remarks)


def _mask_caveat(note: Note) -> Note:
    return Note(f"{note.place}: {note.figures.get('counts', 'Some banks are not covered.')}")


def _mask_explanation(
    explanation: Explanation, then: MaskedPublished, now: MaskedPublished
) -> Explanation:
    then = then if explanation.before else now
    return replace(
        explanation,
        bridges=[_mask_bridge(bridge, then, now) for bridge in explanation.bridges],
        restated=[row for row in explanation.restated if row.kind in PUBLIC_KINDS],
        settings=[*map(_mask_setting, explanation.settings)],
    )


def _mask_bridge(bridge: Bridge, then: MaskedPublished, now: MaskedPublished) -> Bridge:
    """A change without its movers. Its split by cause could show one bank's revision."""
    headline = bridge.headline
    if not is_about_banks(headline.indicator):
        return bridge
    before = bridge.before and then.as_shown(headline, bridge.before)
    after = bridge.after and now.as_shown(headline, bridge.after)
    causes = {cause: as_shown(headline, amount) for cause, amount in bridge.causes.items()}
    is_split = sum(map(bool, causes.values())) > 1 and not is_public(headline.indicator)
    if is_split or any(side and side.value is None for side in (before, after)):
        causes = {}
    return Bridge(headline=headline, before=before, after=after, causes=causes, movers=[])


def _mask_setting(change: SettingChange) -> SettingChange:
    """A changed setting, withheld unless it is a number: settings can list banks."""
    name, _, within = change.name.partition(".")
    if not within and all(isinstance(value, int | float | None) for value in change[1:]):
        return change
    return SettingChange(name, WITHHELD, WITHHELD)
