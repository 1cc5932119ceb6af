"""Open alerts as the overview and the briefing list them: by rule, and what matters first."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from monitor.core import periods
from monitor.overview.messages import most_involved
from monitor.store.alerts import Episode

OVERDUE = "monitor.days_overdue"
MOST_OF_A_RULE = 5


class AlertGroup(NamedTuple):
    """The alerts of one rule that share a record."""

    shown: Sequence[Episode]
    more: int  # how many are left off

    @property
    def first(self) -> Episode:
        return self.shown[0]


def alert_groups(episodes: Sequence[Episode], keep: Collection[int] = ()) -> list[AlertGroup]:
    """Warnings come first, then the newest. Overdue data is left to the key messages.

    A long list is cut, but for the alerts whose ids are in `keep`.
    """
    by_rule = defaultdict(list)
    for each in sorted(episodes, key=_importance, reverse=True):
        if each.indicator != OVERDUE:
            by_rule[each.title, each.record].append(each)
    groups = []
    for own in by_rule.values():
        shown = [each for at, each in enumerate(own) if at < MOST_OF_A_RULE or each.id in keep]
        groups.append(AlertGroup(shown, len(own) - len(shown)))
    return groups


def alert_line(episode: Episode, *, masked: bool = False) -> str:
    """What an alert says, with the first names behind it."""
    return " ".join(_sentences(episode, masked))


def _sentences(episode: Episode, masked: bool) -> Iterator[str]:
    yield episode.reading
    if episode.first_period != episode.period and episode.dataset:
        yield f"Open since {episode.first_period}."
    if names := most_involved(episode.behind, masked=masked):
        yield names


def _importance(episode: Episode) -> tuple[object, ...]:
    last = periods.last_day(episode.period) if episode.dataset else episode.changed_at.date()
    return episode.severity == "critical", episode.kind == "warns", last
