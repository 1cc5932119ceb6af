"""Open alerts by rule and in words, as `status`, the overview and the briefing list them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from monitor.alerts.rules import OVERDUE
from monitor.core import periods
from monitor.overview.messages import names_behind
from monitor.store.alerts import Episode

MOST_OF_A_RULE = 5


class ListedAlerts(NamedTuple):
    """The alerts of one rule that share a record."""

    shown: Sequence[Episode]
    more: int  # how many are left off

    @property
    def first(self) -> Episode:
        return self.shown[0]

    @property
    def marks(self) -> list[str]:
        """Whether the rule describes or warns, and whether it is critical."""
        critical = "critical" if self.first.severity == "critical" else ""
        return [mark for mark in (self.first.kind, critical) if mark]


def alert_groups(episodes: Sequence[Episode], keep: Collection[int] = ()) -> list[ListedAlerts]:
    """Open alerts by rule, with warnings first and then the newest.

    Overdue data is left to the key messages. A long list is cut, but for the ids in `keep`.
    """
    by_rule = defaultdict(list)
    for episode in sorted(episodes, key=_importance, reverse=True):
        if episode.indicator != OVERDUE:
            by_rule[episode.title, episode.record].append(episode)
    groups = []
    for alike in by_rule.values():
        shown = [
            episode for at, episode in enumerate(alike) if at < MOST_OF_A_RULE or episode.id in keep
        ]
        groups.append(ListedAlerts(shown, len(alike) - len(shown)))
    return groups


def alert_line(episode: Episode) -> str:
    """What an alert says, with the first names behind it."""
    is_lasting = episode.first_period != episode.period and episode.dataset
    since = f"Open since {episode.first_period}." if is_lasting else ""
    return " ".join(filter(None, (episode.reading, since, names_behind(episode.behind))))


def _importance(episode: Episode) -> tuple[object, ...]:
    last = periods.last_day(episode.period) if episode.dataset else episode.changed_at.date()
    return episode.severity == "critical", episode.kind == "warns", last
