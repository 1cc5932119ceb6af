"""The key messages, by the fixed rules that docs/briefing.md lists, and open alerts in words."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

from monitor.analyses import registry
from monitor.core import periods
from monitor.core.clock import end_of
from monitor.core.notes import Note
from monitor.core.percentiles import past_only_percentiles
from monitor.core.unconfirmed import in_words
from monitor.kinds import Kind
from monitor.overview.headlines import (
    Freshness,
    HeadlineStatus,
    Worry,
    freshness,
    position_of,
    readings,
)
from monitor.store.alerts import Episode
from monitor.store.loads import holds
from monitor.store.published import Part, Published

OVERDUE = "monitor.days_overdue"
MOST_OF_A_RULE = 5
MOST_MESSAGES = 3
MOST_LISTED = 3  # names, headlines or datasets in one sentence
UNUSUAL_MOVE = 90  # the percentile among a headline's earlier moves
YEAR = timedelta(days=366)

Earlier = Mapping[tuple[str, str, str], HeadlineStatus]  # by `key_of`
Topic = Literal["worry", "change", "unknown"]


@dataclass(frozen=True)
class KeyMessage:
    """One message. `str` gives it whole.

    Attributes:
        topic: What is most worrying, what changed, or what cannot be known.
        lead: Its first few words, which are set in bold.
        text: The rest, in full sentences.
        reading: The headline that it tells of, if it tells of one.
    """

    topic: Topic
    lead: str
    text: str
    reading: HeadlineStatus | None = None

    def __str__(self) -> str:
        return f"{self.lead} {self.text}"


@dataclass(frozen=True)
class Overview:
    """The headlines of one day, and the state of the data behind them."""

    readings: Sequence[HeadlineStatus]
    freshness: Sequence[Freshness]
    unconfirmed: Sequence[Note] = ()  # the grave news in held rows, the latest load first

    @classmethod
    def of(
        cls, published: Published, today: date, shown: Sequence[HeadlineStatus] = ()
    ) -> "Overview":
        """As judged on a day. `shown` are its headlines, if the caller has them already."""
        with published.database.reading() as connection:
            held = holds(connection, end_of(today))
        news = [note for hold in reversed(held) for note in hold.unconfirmed]
        return cls(shown or readings(published), freshness(published, today), news)

    @property
    def gaps(self) -> list[Freshness]:
        """The datasets that are not current. An analysis that nobody uses is not one of them."""
        return [each for each in self.freshness if each.run and each.state != "current"]

    def state_of(self, reading: HeadlineStatus) -> str:
        return next(each.state for each in self.freshness if each.run == reading.run.id)

    def is_current(self, reading: HeadlineStatus) -> bool:
        return self.state_of(reading) == "current"

    def by_importance(self, *, specialist: bool = False) -> list[HeadlineStatus]:
        """The plain headlines or the specialists': recent ones first, then the most worrying."""
        own = [each for each in self.readings if each.headline.specialist == specialist]
        recent = {key_of(each) for each in self._recent(own)}
        return sorted(own, key=lambda each: (key_of(each) in recent, *_gravity(each)), reverse=True)

    def recent(self) -> list[HeadlineStatus]:
        """The plain headlines that key messages may tell of, by importance."""
        return self._recent(self.by_importance())

    def key_messages(
        self, before: Iterable[HeadlineStatus] = (), *, masked: bool = False
    ) -> list[KeyMessage]:
        """What is most worrying, what changed, and what cannot be known.

        Args:
            before: The headlines at the last briefing. One that is not among them is compared
                with its own previous period.
            masked: Name no bank or borrower.

        Returns:
            At most three messages; none if nothing has been computed.
        """
        recent = self.recent()
        earlier = {key_of(each): each for each in before}
        worrying = [each for each in recent if (each.worry or 0) >= Worry.RAISED]
        worrying.sort(key=lambda each: (_leads(each), each.headline.about_banks), reverse=True)
        unknown = [self._unknown()] if self.gaps else []
        if self.unconfirmed:
            news = [in_words(self.unconfirmed, masked=masked), *(gap.text for gap in unknown)]
            unknown = [KeyMessage("unknown", "Unconfirmed bad news.", " ".join(news))]
        if not recent:
            return unknown
        first = self._worry(worrying[0], earlier, masked) if worrying else self._calm(recent)
        others = [each for each in recent if each is not first.reading]
        step = self._step(others, earlier, masked)
        untold = [each for each in worrying[1:] if not (step and each is step.reading)]
        # Another worry matters more than a move that leaves all worries as they were.
        change = step if step or untold else self._move(others, earlier, masked, first.reading)
        last = [*([change] if change else []), *unknown]
        room = MOST_MESSAGES - 1 - len(last)
        worries = [first, *(self._worry(each, earlier, masked) for each in untold[:room])]
        if rest := untold[room:]:
            worries[-1] = replace(worries[-1], text=f"{worries[-1].text} {_also(rest, masked)}")
        return [*worries, *last]

    def _recent(self, some: Sequence[HeadlineStatus]) -> list[HeadlineStatus]:
        """Those that are not overdue or, if all are, those within a year of the newest.

        One that leads, such as a large failure, need not wait for its dataset's next filings.
        """
        newest = max(map(_end, some), default=date.min)
        latest = [each for each in some if newest - _end(each) <= YEAR]
        timely = [each for each in some if self.state_of(each) != "overdue"] or latest
        return [each for each in some if each in timely or (_leads(each) and each in latest)]

    def _worry(self, reading: HeadlineStatus, earlier: Earlier, masked: bool) -> KeyMessage:
        assert reading.worry is not None
        lead, was = f"{word_for(reading.worry).capitalize()} worry", _worry_before(reading, earlier)
        if was is not None and was != reading.worry and not _doubt(reading, earlier):
            lead += f", {'up' if was < reading.worry else 'down'} from {word_for(was)}"
        return self._about(reading, "worry", lead, masked)

    def _calm(self, recent: Sequence[HeadlineStatus]) -> KeyMessage:
        recent = [each for each in recent if each.headline.worry]
        judged = [each for each in recent if each.worry is not None]
        if not judged:
            text = "No headline has enough comparable data to say how worrying it is."
            return KeyMessage("worry", "Too early to judge.", text)
        if not any(map(self.is_current, judged)):
            text = "No headline was raised in the latest data, but none of that data is current."
            return KeyMessage("worry", "Today's risk cannot be judged.", text)
        scope = " in the data that is current" if self.gaps or self.unconfirmed else ""
        unjudged = len(recent) - len(judged)
        text = "No headline is raised."
        if unjudged:
            text = f"No headline is raised, though {unjudged} of {len(recent)} cannot be judged."
        return KeyMessage("worry", f"Nothing stands out{scope}.", text)

    def _step(
        self, some: Sequence[HeadlineStatus], earlier: Earlier, masked: bool
    ) -> KeyMessage | None:
        """A step into, out of or between the worrying levels."""
        if not (steps := list(_steps(some, earlier))):
            return None
        reading, was = max(steps, key=_weight_of_step)
        if (now := reading.worry) is None:
            return self._about(
                reading, "change", f"No longer judged, and was {word_for(was)}", masked
            )
        if doubt := _doubt(reading, earlier):
            lead = f"Now shown as {word_for(now)}, and was {word_for(was)}"
            message = self._about(reading, "change", lead, masked)
            return replace(message, text=f"{message.text.replace(f' {doubt}', '')} {doubt}")
        lead = f"Worry {'rose' if now > was else 'fell'} from {word_for(was)} to {word_for(now)}"
        return self._about(reading, "change", lead, masked)

    def _move(
        self,
        some: Sequence[HeadlineStatus],
        earlier: Earlier,
        masked: bool,
        told: HeadlineStatus | None,
    ) -> KeyMessage | None:
        """An unusual move, or that there was none."""
        new = [each for each in some if _is_new(each, earlier)]
        if moves := [(rank, each) for each in new if (rank := _move_rank(each)) >= UNUSUAL_MOVE]:
            _, reading = max(moves, key=lambda each: each[0])
            return self._about(reading, "change", f"An unusual move of {reading.move}", masked)
        current = filter(self.is_current, some)  # old data cannot say that little has changed
        if all(None in (_worry_before(each, earlier), each.worry) for each in current):
            return None
        return KeyMessage(
            "change",
            "Little else has changed." if told else "Little has changed.",
            f"No {'other ' if told else ''}headline has become raised or ceased to be.",
        )

    def _about(self, reading: HeadlineStatus, topic: Topic, lead: str, masked: bool) -> KeyMessage:
        state = self.state_of(reading)
        caveats = {"current": "", "overdue": ", when last measured"}
        lead += f": {_subject(reading)}{caveats.get(state, f', with data {state}')}."
        return KeyMessage(topic, lead, finding(reading, masked=masked), reading)

    def _unknown(self) -> KeyMessage:
        # Two analyses of the same filings share one gap.
        gaps = list({_data_of(each): each for each in reversed(self.gaps)}.values())[::-1]
        gaps.sort(key=lambda each: (each.state != "overdue", _through(each)), reverse=True)
        sentences = list(_gaps_in_words(gaps[:MOST_LISTED], self.freshness))
        if rest := len(gaps[MOST_LISTED:]):
            sentences.append(f"{rest} more {'is' if rest == 1 else 'are'} not current either.")
        recent = self.recent()
        unseen = [
            _mention(each)
            for each in self.by_importance()
            if each.worry is Worry.HIGH and each not in recent
        ]
        if unseen:
            sentences.append(f"Worry was high when last measured: {listed(_first_few(unseen))}.")
        total = len({_data_of(each) for each in self.freshness if each.run})
        if all(each.state != "current" for each in self.freshness):
            lead = "None of the data is current."
        elif len(gaps) < total:
            verb = "is" if len(gaps) == 1 else "are"
            lead = f"{len(gaps)} of {total} datasets {verb} not current."
        else:
            lead = "Some results are not current."
        return KeyMessage("unknown", lead, " ".join(sentences))


def key_messages(published: Published, today: date, *, masked: bool = False) -> list[KeyMessage]:
    """`Overview.key_messages` of what is published, as judged on a day."""
    return Overview.of(published, today).key_messages(masked=masked)


def finding(reading: HeadlineStatus, *, masked: bool = False) -> str:
    """A headline's sentence, with the first names behind it."""
    present = [part for part in reading.behind if part not in reading.absent]
    names = (names_behind(parts, masked=masked) for parts in (reading.absent, present))
    return " ".join(filter(None, (reading.sentence, *names)))


def names_behind(parts: Sequence[Part], *, masked: bool = False) -> str:
    """A sentence with the first names by the first indicator; empty if they are to be masked."""
    if not parts:
        return ""
    declared = registry.indicators().get(parts[0].indicator)
    if masked and (declared is None or declared.confidential):
        return ""
    names = [part.name for part in parts if part.indicator == parts[0].indicator][:MOST_LISTED]
    opening = declared.named_as if declared else "Most involved"
    return f"{opening}: {listed(names).removesuffix('.')}."


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """Names as a sentence lists them. Semicolons part those that hold commas."""
    if any("," in name for name in names):
        return "; ".join(names)
    return f" {conjunction} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def word_for(worry: Worry) -> str:
    return worry.name.lower()


def key_of(reading: HeadlineStatus) -> tuple[str, str, str]:
    return reading.headline.indicator, reading.headline.subject, reading.run.dataset


def _end(reading: HeadlineStatus) -> date:
    through = None if _leads(reading) else reading.run.data_through
    return periods.last_day(through or reading.latest.period)


def _leads(reading: HeadlineStatus) -> bool:
    return reading.headline.leads and reading.worry is Worry.HIGH


def _gravity(reading: HeadlineStatus) -> tuple[int, bool, date, float]:
    """Of two equal worries: one that names banks, then the newer, then the rarer in its past."""
    declared = registry.indicators()
    names_banks = any(declared[each].confidential for each in reading.headline.behind)
    worry = -1 if reading.worry is None else reading.worry
    return worry, names_banks, _end(reading), reading.score_percentiles[-1] or 0


def _worry_before(reading: HeadlineStatus, earlier: Earlier) -> Worry | None:
    if before := earlier.get(key_of(reading)):
        return before.worry
    history = reading.history
    if len(history) < 2 or not periods.follows(history[-2].period, history[-1].period):
        return None
    return None if reading.latest.period in reading.breaks else reading.worries[-2]


def _doubt(reading: HeadlineStatus, earlier: Earlier) -> str:
    """Why a worry that is lower than before has not fallen; empty if it has, or is not lower."""
    was = _worry_before(reading, earlier)
    if was is None or reading.worry is None or reading.worry >= was:
        return ""
    before = earlier.get(key_of(reading))
    return reading.doubt_about_fall(
        was, before.settled_period if before else reading.history[-2].period
    )


def _steps(
    some: Sequence[HeadlineStatus], earlier: Earlier
) -> Iterator[tuple[HeadlineStatus, Worry]]:
    """The headlines that moved into, out of or between the worrying levels, and their old worry."""
    for reading in some:
        was = _worry_before(reading, earlier)
        if (
            was is not None
            and was != reading.worry
            and max(was, reading.worry or 0) >= Worry.RAISED
        ):
            yield reading, was


def _weight_of_step(step: tuple[HeadlineStatus, Worry]) -> tuple[bool, int]:
    """A rise comes before a fall, and then the graver."""
    reading, was = step
    now = reading.worry or Worry.LOW
    return now > was, max(now, was)


def _is_new(reading: HeadlineStatus, earlier: Earlier) -> bool:
    before = earlier.get(key_of(reading))
    return before is None or before.latest.period != reading.latest.period


def _move_rank(reading: HeadlineStatus) -> float:
    """The per cent of a headline's earlier moves that were smaller than its latest."""
    is_itself_a_move = reading.headline.change == reading.headline.indicator
    if is_itself_a_move or reading.direction not in ("up", "down"):
        return 0
    if indicator := reading.headline.change:
        rows = reading.published.rows(indicator, dataset=reading.run.dataset)
        own = (row for row in rows if row.subject == reading.headline.subject)
        moves = [row.value for row in own if row.period <= reading.latest.period]
    else:
        levels = [row.value for row in reading.history if row.value is not None]
        moves = [now - before for before, now in pairwise(levels)]
    return past_only_percentiles([abs(each) for each in moves if each is not None])[-1] or 0


def _subject(reading: HeadlineStatus) -> str:
    """In brackets, a dataset called "us" cannot be read as a word of the sentence."""
    title = reading.headline.title
    return f"{title[:1].lower()}{title[1:]} ({reading.run.dataset})"


def _mention(reading: HeadlineStatus) -> str:
    """With no sentence to follow, the largest of several moves has to say which it is."""
    name = position_of(reading.headline, reading.latest)
    return f"{name} at {reading.level} ({reading.run.dataset})" if name else _subject(reading)


def _also(rest: Sequence[HeadlineStatus], masked: bool) -> str:
    """The worries that have no message. The first that counts banks says which to look at."""
    counting = (each.behind for each in rest if each.headline.is_total)
    banks = names_behind(next(counting, ()), masked=masked)
    return f"Also raised or high: {listed(_first_few([*map(_mention, rest)]))}. {banks}".strip()


def _first_few(names: Sequence[str]) -> list[str]:
    rest = len(names[MOST_LISTED:])
    return [*names[:MOST_LISTED], *([f"{rest} more"] if rest else [])]


def _data_of(state: Freshness) -> str:
    analysis = registry.analysis(state.analysis)
    kind = analysis.kinds[0]
    noun = analysis.title.lower() if kind == Kind.SERIES else kind.replace("-", " ")
    return f"{noun} ({state.dataset})"


def _results_of(state: Freshness) -> str:
    return f"{registry.analysis(state.analysis).title.lower()} ({state.dataset})"


def _through(state: Freshness) -> date:
    return periods.last_day(state.data_through) if state.data_through else date.min


def _gaps_in_words(gaps: Sequence[Freshness], every: Sequence[Freshness]) -> Iterator[str]:
    def unknown(gap: Freshness) -> str:
        """The data, unless another analysis has read further in it."""
        alike = (each for each in every if _data_of(each) == _data_of(gap))
        return _results_of(gap) if max(map(_through, alike)) > _through(gap) else _data_of(gap)

    if held := [_data_of(each) for each in gaps if each.state == "held"]:
        yield f"New data on {listed(held)} is held as a possible slip."
    if short := [each for each in gaps if each.state == "too little data"]:
        yield f"There is too little data for {listed([*map(_results_of, short)])}."
    if late := [each for each in gaps if each.state == "overdue"]:
        ends = [f"of {unknown(each)} after {each.data_through}" for each in late]
        yield f"Nothing is known {listed(ends, 'or')}."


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
        return [each for each in (self.first.kind, critical) if each]


def alert_groups(episodes: Sequence[Episode], keep: Collection[int] = ()) -> list[ListedAlerts]:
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
        groups.append(ListedAlerts(shown, len(own) - len(shown)))
    return groups


def alert_line(episode: Episode, *, masked: bool = False) -> str:
    """What an alert says, with the first names behind it."""
    return " ".join(_sentences(episode, masked))


def _sentences(episode: Episode, masked: bool) -> Iterator[str]:
    yield episode.reading
    if episode.first_period != episode.period and episode.dataset:
        yield f"Open since {episode.first_period}."
    if names := names_behind(episode.behind, masked=masked):
        yield names


def _importance(episode: Episode) -> tuple[object, ...]:
    last = periods.last_day(episode.period) if episode.dataset else episode.changed_at.date()
    return episode.severity == "critical", episode.kind == "warns", last
