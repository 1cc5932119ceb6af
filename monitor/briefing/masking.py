"""A briefing for people who are not to learn of any one bank, and a check of what is added to it.

Its records are masked before anything is laid out. Free text that could hold a name, such as a
note on the data or a failed file's name, is left out.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import combining, normalize

import pandas as pd

from monitor.alerts.listing import Alert
from monitor.briefing.contents import Briefing
from monitor.charts.figure import Results
from monitor.core.names import name_key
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

LONGEST_NAME = 8  # in words
# Words that many banks' names share, or that a briefing is bound to use. Alone they name none.
_COMMON = """a american an and asset assets banc banca banco bancorp bancshares bank banking banks
banque business capital central co commercial community company construction corp corporation
credit de deposit equity euro european federal financial first for fsb funding group high holding
holdings home in inc interest international investment it lender lending loan loans ltd market
mortgage n na national new no of on one our plc private public real sa savings securities security
state states the this to total trust two u united us we"""
COMMON_WORDS = frozenset(_COMMON.split())
_WORD = re.compile(r"[^\W_]+")
_BETWEEN_SENTENCES = re.compile(r"(?<=\w{4})[.!?]\s|\n\s*\n")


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
        alerts=list(_alerts(briefing, now)),
        explanations=[_explanation(change, then, now) for change in briefing.explanations],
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
        left_out=[*map(_caveat, briefing.left_out)],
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


def _alerts(briefing: Briefing, published: MaskedPublished) -> Iterator[Alert]:
    """A comment on an alert whose words are withheld is withheld too, for it may repeat them."""
    alerts = {alert.episode.id: alert for alert in briefing.alerts}
    for episode in published.episodes(alert.episode for alert in alerts.values()):
        alert = alerts[episode.id]
        remarks = alert.remarks if episode.reading == alert.episode.reading else []
        yield replace(alert, episode=episode, remarks=remarks)


def _caveat(note: Note) -> Note:
    return Note(f"{note.place}: {note.figures.get('counts', 'Some banks are not covered.')}")


def _explanation(
    explanation: Explanation, then: MaskedPublished, now: MaskedPublished
) -> Explanation:
    then = then if explanation.before else now
    return replace(
        explanation,
        bridges=[_bridge(bridge, then, now) for bridge in explanation.bridges],
        restated=[row for row in explanation.restated if row.kind in PUBLIC_KINDS],
        settings=[*map(_setting, explanation.settings)],
    )


def _bridge(bridge: Bridge, then: MaskedPublished, now: MaskedPublished) -> Bridge:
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


def _setting(change: SettingChange) -> SettingChange:
    """Settings can list banks, as values and as keys."""
    name, _, within = change.name.partition(".")
    if not within and all(isinstance(value, int | float | None) for value in change[1:]):
        return change
    return SettingChange(name, WITHHELD, WITHHELD)


def names_in(text: str, names: Iterable[str]) -> list[str]:
    """The passages of a text that may be one of some names.

    People shorten a name from its end, so any capitalised start of one counts, but for one common
    word: "Signature" for Signature Bank, and "Key Bank" for KeyBank National Association.
    A whole name counts in any case. Spaces, punctuation and accents make no difference.
    """
    wholes, starts = set(), set()
    for name in names:
        words = _WORD.findall(re.sub(r"(?i)^the ", "", name))
        if name.isdigit() or not words:
            continue
        wholes.add(_key(words))
        starts |= set(_distinctive_starts(words))
    found = []
    for sentence in _BETWEEN_SENTENCES.split(text):
        spots, reached = list(_WORD.finditer(sentence)), 0
        for at, first in enumerate(spots):
            for last in reversed(spots[at : at + LONGEST_NAME]):
                passage = sentence[first.start() : last.end()]
                key = _key(_WORD.findall(passage))
                is_capitalised = not (first[0].islower() or last[0].islower())
                if last.end() > reached and (key in wholes or (key in starts and is_capitalised)):
                    found.append(passage)
                    reached = last.end()
    return list(dict.fromkeys(found))


def _distinctive_starts(words: list[str]) -> Iterator[str]:
    first = _key(words[:1])
    is_common = first in COMMON_WORDS or first.isdigit() or len(first) == 1
    return (_key(words[:count]) for count in range(2 if is_common else 1, len(words) + 1))


def _key(words: Iterable[str]) -> str:
    letters = normalize("NFKD", "".join(words))
    return name_key("".join(each for each in letters if not combining(each)))
