"""A briefing without the names of banks and borrowers, and a check of what people add to it.

Names are replaced in the briefing's contents, before anything is laid out. So are a bank's own
figures, by which it could be looked up. Free text that could hold a name, such as a note on the
data or a failed file's name, is left out.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import nan
from unicodedata import combining, normalize

from monitor.alerts.listing import Alert
from monitor.alerts.rules import OWN
from monitor.analyses import registry
from monitor.analyses.contract import Headline
from monitor.briefing.contents import Briefing, NameList, WatchList
from monitor.core.names import name_key
from monitor.engine.bridge import Bridge, Mover
from monitor.engine.diff import Explanation, Restatement, SettingChange
from monitor.kinds import Kind
from monitor.overview.messages import OVERDUE
from monitor.store.alerts import Episode
from monitor.store.published import Part

WITHHELD = "withheld"
NAMELESS_CHECKS = (OVERDUE, "monitor.revision")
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


class Mask:
    """Numbers each name as it first appears, so that it has one alias throughout a briefing."""

    def __init__(self) -> None:
        self.hidden: set[str] = set()
        self._aliases: dict[tuple[str, str, str], str] = {}
        self._counts: Counter[str] = Counter()

    def over(self, briefing: Briefing) -> Briefing:
        return replace(
            briefing,
            watch_lists=[self._watch_list(each) for each in briefing.watch_lists],
            name_lists=[self._name_list(each) for each in briefing.name_lists],
            alerts=[self._alert(each) for each in briefing.alerts],
            explanations=[self._explanation(each) for each in briefing.explanations],
            notes={},
            is_masked=True,
        )

    def _watch_list(self, watched: WatchList) -> WatchList:
        pairs = zip(watched.banks["bank"], watched.banks["name"], strict=True)
        aliases = [self._numbered(watched.run.dataset, "Bank", *pair) for pair in pairs]
        return watched._replace(banks=watched.banks.assign(name=aliases)[["name", "rank"]])

    def _name_list(self, named: NameList) -> NameList:
        whole = named.reading.run.dataset, named.reading.headline.subject
        return named._replace(parts=[self._part(*whole, each) for each in named.parts])

    def _alert(self, alert: Alert) -> Alert:
        episode = self._episode(alert.episode)
        # A comment on one bank's alert is about that bank, whether or not it names it.
        remarks = alert.remarks if episode.reading == alert.episode.reading else []
        return replace(alert, episode=episode, remarks=remarks)

    def _episode(self, episode: Episode) -> Episode:
        if episode.analysis == OWN:  # a failed job or a held load quotes files and their rows
            if episode.indicator in NAMELESS_CHECKS:
                return replace(episode, behind=())
            return replace(episode, subject="", reading=f"The details are {WITHHELD}.", behind=())
        if alias := self._alias(episode.dataset, episode.indicator, episode.subject, ""):
            declared = registry.indicators().get(episode.indicator)
            return replace(
                episode,
                rule=WITHHELD,
                title=f"About one {registry.part_name_of(episode.indicator)}",
                subject=alias,
                reading=f"{alias}, in {episode.period}. {declared.meaning if declared else ''}",
                value=nan,
                behind=(),
            )
        parts = tuple(self._part(episode.dataset, episode.subject, each) for each in episode.behind)
        return replace(episode, behind=parts)

    def _part(self, dataset: str, whole: str, part: Part) -> Part:
        alias = self._alias(dataset, part.indicator, _joined(whole, part.part), part.name)
        if alias is None:
            return part
        declared = registry.indicators().get(part.indicator)
        is_own_figure = not (declared and declared.part_of)
        return Part(part.indicator, alias, alias, nan if is_own_figure else part.value)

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
        if not (alias := self._alias(dataset, headline.parts or "", subject, mover.name)):
            return mover
        before, after = (None if side is None else nan for side in (mover.before, mover.after))
        return mover._replace(part=alias, name=alias, before=before, after=after)

    def _alias(self, dataset: str, indicator: str, subject: str, name: str) -> str | None:
        """None where the indicator's subjects are known to be nobody's secret."""
        declared = registry.indicators().get(indicator)
        if declared and not declared.confidential:
            return None
        # The name comes last, and may itself hold a slash.
        identity = subject.split("/", declared.subject.count("/") if declared else 0)[-1]
        noun = registry.part_name_of(indicator).capitalize()
        return self._numbered(dataset, noun, identity, name)

    def _numbered(self, dataset: str, noun: str, identity: str, name: str) -> str:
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
