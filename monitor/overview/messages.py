"""The key messages, by the fixed rules that docs/briefing.md lists."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from monitor.analyses import registry
from monitor.analyses.contract import Question
from monitor.core import periods
from monitor.core.clock import end_of
from monitor.core.names import without_capitals
from monitor.core.notes import Note
from monitor.core.unconfirmed import in_words
from monitor.core.words import listed
from monitor.kinds import Kind
from monitor.overview.freshness import Freshness, data_name, freshness, gaps_in_words, last_day_of
from monitor.overview.headlines import HeadlineStatus, position_of, readings
from monitor.overview.worry import Worry
from monitor.store.loads import holds
from monitor.store.published import Part, Published
from monitor.store.runs import Run

MOST_LISTED = 3  # names, headlines or datasets in one sentence
MOST_FACTS = 5  # after the one that opens a message
STATE_OF_THE_SYSTEM = 30  # a calm first message gives the facts of lower precedence than this
YEAR = timedelta(days=366)

_UNANSWERED = {
    Question.NOW: "The state of the banks is not known.",
    Question.BUILDING: "What is building up is not known.",
    Question.COST: "No cost can be estimated.",
}
_CALM = {Question.NOW: "The banks show no unusual strain", Question.BUILDING: "No build-up shows"}

Earlier = Mapping[tuple[str, str, str], HeadlineStatus]  # by `key_of`


@dataclass(frozen=True)
class KeyMessage:
    """One message. `str` gives it whole.

    Attributes:
        question: What it answers; None for the line on what is not known.
        lead: Its first few words, which are set in bold.
        text: The rest, in full sentences.
        reading: The headline that it opens with, if it opens with one.
    """

    question: Question | None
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
        # Later filings have overtaken a held one from before the dataset's last period.
        through = {
            run.dataset: run.data_through for run in published.runs.values() if _reads_filings(run)
        }
        news = [
            note
            for hold in reversed(held)
            for note in hold.unconfirmed
            if not note.banks or note.figures["period"] >= (through.get(hold.dataset) or "")
        ]
        return cls(shown or readings(published), freshness(published, today), news)

    @property
    def gaps(self) -> list[Freshness]:
        """The datasets that are not current. An analysis that nobody uses is not one of them."""
        return [data for data in self.freshness if data.run and data.state != "current"]

    def state_of(self, reading: HeadlineStatus) -> str:
        """That of its dataset. A figure of the banks' state that is no longer filed is overdue."""
        if _is_no_longer_filed(reading):
            return "overdue"
        return next(data.state for data in self.freshness if data.run == reading.run.id)

    def is_current(self, reading: HeadlineStatus) -> bool:
        return self.state_of(reading) == "current"

    def by_importance(self, *, specialist: bool = False) -> list[HeadlineStatus]:
        """The plain headlines or the specialists': recent ones first, then the most worrying."""
        recent = {key_of(reading) for reading in self.recent()}

        def importance(reading: HeadlineStatus) -> tuple[bool, int]:
            return key_of(reading) in recent, -1 if reading.worry is None else reading.worry

        shown = [
            reading for reading in self._in_order() if reading.headline.specialist == specialist
        ]
        return sorted(shown, key=importance, reverse=True)

    def recent(self, question: Question | None = None) -> list[HeadlineStatus]:
        """The plain headlines that may answer a question, or any, in their fixed order.

        They are those that are not overdue or, if all are, those within a year of the newest. A
        worry stays for that year in any case, since late data is no sign that it has passed.
        """
        if question is None:
            return [reading for asked in Question for reading in self.recent(asked)]
        plain = (reading for reading in self._in_order() if not reading.headline.specialist)
        answers = [reading for reading in plain if reading.headline.question is question]
        newest = max(map(_end, answers), default=date.min)
        latest = [reading for reading in answers if newest - _end(reading) <= YEAR]
        timely = [reading for reading in answers if self.state_of(reading) != "overdue"] or latest
        return [
            reading
            for reading in answers
            if reading in timely or (_is_worrying(reading) and reading in latest)
        ]

    def key_messages(
        self, before: Iterable[HeadlineStatus] = (), since: str = "the last briefing"
    ) -> list[KeyMessage]:
        """Answer the three questions, and then say what is not known, if anything.

        Args:
            before: The headlines at the last briefing. Without any, each headline is compared
                with its own previous period.
            since: What to call that briefing.

        Returns:
            No answers if nothing has been computed.
        """
        earlier = {key_of(reading): reading for reading in before}
        since = since if earlier else "the period before"
        questions = Question if self.readings else ()
        messages = [self._answer(question, earlier, since) for question in questions]
        unknown = [self._unknown()] if self.gaps else []
        if self.unconfirmed:
            news = [in_words(self.unconfirmed), *(gap.text for gap in unknown)]
            unknown = [KeyMessage(None, "Unconfirmed bad news.", " ".join(news))]
        return [*messages, *unknown]

    def _in_order(self) -> list[HeadlineStatus]:
        """By precedence. Of one headline's datasets, the most worrying comes first."""
        return sorted(
            self.readings, key=lambda reading: (reading.headline.precedence, -(reading.worry or 0))
        )

    def _answer(self, question: Question, earlier: Earlier, since: str) -> KeyMessage:
        if not (recent := self.recent(question)):
            has_filings = any(_reads_filings(reading.run) for reading in self.readings)
            why = "The data is too little to say." if has_filings else "No filings are loaded."
            return KeyMessage(question, _UNANSWERED[question], why)
        told = [reading for reading in recent if _is_worrying(reading)]
        if question is Question.COST:  # a cost is worth telling, however small
            crowded = [reading for reading in recent if reading.crowd][:1]
            told = [*crowded, *(reading for reading in told if reading not in crowded)] or recent[
                :1
            ]
        if told:
            lead, sentences = self._fact(told[0]), [finding(told[0])]
            sentences += self._further_facts(told[1:], all(map(self._lateness, recent)))
            sentences += (
                self._fact(reading)
                for reading in recent
                if _is_tally(reading) and reading not in told
            )
        else:
            lead, *sentences = self._calm(question, recent)
        sentences += self._changes(recent, earlier, since, told[:1])
        return KeyMessage(question, lead, " ".join(sentences), told[0] if told else None)

    def _fact(self, reading: HeadlineStatus) -> str:
        """A headline's fact as a sentence, which says so if the data is old."""
        return f"{reading.fact}{self._place(reading)}{self._lateness(reading)}."

    def _lateness(self, reading: HeadlineStatus) -> str:
        return ", when last measured" if self.state_of(reading) == "overdue" else ""

    def _further_facts(self, worrying: Sequence[HeadlineStatus], all_late: bool) -> Iterator[str]:
        """The other worries in brief. Those that count banks say which to look at.

        If all of a message's data is late, its lead has said so for them.
        """
        for reading in worrying[:MOST_FACTS]:
            yield f"{reading.fact}{self._place(reading)}." if all_late else self._fact(reading)
            if reading.headline.is_total and (names := names_behind(reading.behind)):
                yield names
        if rest := worrying[MOST_FACTS:]:
            yield f"Also raised or high: {_first_few([*map(self._mention, rest)])}."

    def _calm(self, question: Question, recent: Sequence[HeadlineStatus]) -> Iterator[str]:
        """The lead and the sentences of a message none of whose recent headlines is raised."""
        scaled = [reading for reading in recent if reading.headline.worry]
        unjudged = [reading for reading in scaled if reading.worry is None]
        judged = [reading for reading in scaled if reading.worry is not None]
        unjudged += [
            reading
            for reading in self.readings
            if reading.headline.question is question
            and _is_no_longer_filed(reading)
            and reading not in recent
        ]
        if not judged:
            yield "It is too early to judge."
            yield "No headline has enough comparable data to say how worrying it is."
        elif not any(map(self.is_current, judged)):
            yield _UNANSWERED[question]
            yield "No headline was raised in the latest data, but none of that data is current."
        else:
            is_whole = not (unjudged or self.unconfirmed or self._gaps_in(question))
            yield f"{_CALM[question]}{'' if is_whole else ', as far as is known'}."
            yield f"Not raised: {_first_few([*map(self._subject, judged)])}."
        older = [
            self._mention(reading)
            for reading in self.by_importance()
            if reading.headline.question is question and _is_worrying(reading)
        ]
        if older:
            yield f"Raised or high when last measured: {_first_few(older)}."
        if question is Question.NOW:
            state = (
                reading for reading in recent if reading.headline.precedence < STATE_OF_THE_SYSTEM
            )
            yield from map(self._fact, state)
        if judged and unjudged:
            yield f"Not judged: {_first_few([*map(self._subject, unjudged)])}."

    def _gaps_in(self, question: Question) -> list[Freshness]:
        """The datasets that are not current, of those that could answer a question."""
        return [
            gap
            for gap in self.gaps
            if any(
                headline.question is question
                for headline in registry.analysis(gap.analysis).headlines
            )
        ]

    def _changes(
        self,
        recent: Sequence[HeadlineStatus],
        earlier: Earlier,
        since: str,
        told_whole: Sequence[HeadlineStatus],
    ) -> Iterator[str]:
        """Which worries are new or worse, and then each that was raised or high and is lower."""
        before = [(reading, _worry_before(reading, earlier)) for reading in self.recent()]
        worse = [
            reading
            for reading, was in before
            if _is_worrying(reading)
            and (bool(earlier) if was is None else was < (reading.worry or 0))
        ]
        compared = [
            reading for reading, was in before if was is not None and self.is_current(reading)
        ]
        if mentions := [self._mention(reading) for reading in worse if reading in recent]:
            yield f"New or worse since {since}: {_first_few(mentions)}."
        elif compared and compared[0] in recent and not worse:  # said once, of all the messages
            yield f"No worry is new since {since}."
        # A bust unwinds what was built up, and that is no news to set beside it.
        if any(reading.worry is Worry.HIGH for reading in self.recent(Question.NOW)):
            return
        for reading, was in (pair for pair in before if pair[0] in recent):
            is_explained = reading in told_whole and any(reading.caveats())
            if was and was >= Worry.RAISED and (reading.worry or 0) < was and not is_explained:
                yield self._fall(reading, was, earlier)

    def _fall(self, reading: HeadlineStatus, was: Worry, earlier: Earlier) -> str:
        subject, old = self._subject(reading) + self._lateness(reading), was.word
        if reading.worry is None:
            return f"No longer judged, and was {old}: {subject}."
        last = earlier.get(key_of(reading))
        period = last.settled_period if last else reading.history[-2].period
        if doubt := reading.doubt_about_fall(was, period):
            return f"Now shown as {reading.worry.word}, and was {old}: {subject}. {doubt}"
        return f"Worry fell from {old} to {reading.worry.word}: {subject}."

    def _place(self, reading: HeadlineStatus) -> str:
        """The dataset in brackets, unless it is the only one, or the only banking system."""
        runs = [rival.run for rival in self.readings]
        rivals = filter(_reads_filings, runs) if _reads_filings(reading.run) else runs
        is_only = {run.dataset for run in rivals} == {reading.run.dataset}
        return "" if is_only else f" ({reading.run.dataset})"

    def _subject(self, reading: HeadlineStatus) -> str:
        title = reading.headline.title
        return f"{title[:1].lower()}{title[1:]}{self._place(reading)}"

    def _mention(self, reading: HeadlineStatus) -> str:
        """A headline's name in a list. The largest of several moves says which it is."""
        position = position_of(reading.headline, reading.latest)
        return f"{position}{self._place(reading)}" if position else self._subject(reading)

    def _unknown(self) -> KeyMessage:
        # Two analyses of the same filings share one gap.
        gaps = list({data_name(data): data for data in reversed(self.gaps)}.values())[::-1]
        gaps.sort(key=lambda data: (data.state != "overdue", last_day_of(data)), reverse=True)
        sentences = list(gaps_in_words(gaps[:MOST_LISTED], self.freshness))
        if rest := len(gaps[MOST_LISTED:]):
            sentences.append(f"{rest} more {'is' if rest == 1 else 'are'} not current either.")
        recent = self.recent()
        unseen = [
            self._mention(reading)
            for reading in self.by_importance()
            if reading.worry is Worry.HIGH and reading not in recent
        ]
        if unseen:
            sentences.append(f"Worry was high when last measured: {_first_few(unseen)}.")
        total = len({data_name(data) for data in self.freshness if data.run})
        if all(data.state != "current" for data in self.freshness):
            lead = "None of the data is current."
        elif len(gaps) < total:
            verb = "is" if len(gaps) == 1 else "are"
            lead = f"{len(gaps)} of {total} datasets {verb} not current."
        else:
            lead = "Some results are not current."
        return KeyMessage(None, lead, " ".join(sentences))


def finding(reading: HeadlineStatus) -> str:
    """A headline's sentence, with the first names behind it."""
    present = [part for part in reading.behind if part not in reading.absent]
    names = (names_behind(parts) for parts in (reading.absent, present))
    return " ".join(filter(None, (reading.sentence, *names)))


def names_behind(parts: Sequence[Part]) -> str:
    """A sentence with the first names by the first indicator."""
    if not parts:
        return ""
    declared = registry.indicators().get(parts[0].indicator)
    names = [part.name for part in parts if part.indicator == parts[0].indicator][:MOST_LISTED]
    if declared and declared.confidential:
        names = [*map(without_capitals, names)]
    opening = declared.named_as if declared else "Most involved"
    return f"{opening}: {listed(names).removesuffix('.')}."


def key_of(reading: HeadlineStatus) -> tuple[str, str, str]:
    return reading.headline.indicator, reading.headline.subject, reading.run.dataset


def _end(reading: HeadlineStatus) -> date:
    through = None if _leads(reading) else reading.run.data_through
    return periods.last_day(through or reading.latest.period)


def _is_no_longer_filed(reading: HeadlineStatus) -> bool:
    is_behind = reading.latest.period < (reading.run.data_through or "")
    return is_behind and reading.headline.question is Question.NOW


def _leads(reading: HeadlineStatus) -> bool:
    return reading.headline.leads and reading.worry is Worry.HIGH


def _is_worrying(reading: HeadlineStatus) -> bool:
    return (reading.worry or 0) >= Worry.RAISED


def _is_tally(reading: HeadlineStatus) -> bool:
    """Whether it counts failures or breaches, which are told even if they are not unusual."""
    headline = reading.headline
    is_of_state = headline.question is Question.NOW and headline.precedence < STATE_OF_THE_SYSTEM
    return is_of_state and headline.is_total and bool(reading.latest.value)


def _reads_filings(run: Run) -> bool:
    return registry.analysis(run.analysis).kinds[0] is Kind.BALANCE_SHEETS


def _first_few(names: Sequence[str]) -> str:
    rest = len(names[MOST_LISTED:])
    return listed([*names[:MOST_LISTED], *([f"{rest} more"] if rest else [])])


def _worry_before(reading: HeadlineStatus, earlier: Earlier) -> Worry | None:
    if earlier:
        return before.worry if (before := earlier.get(key_of(reading))) else None
    history = reading.history
    if len(history) < 2 or not periods.follows(history[-2].period, history[-1].period):
        return None
    return None if reading.latest.period in reading.breaks else reading.worries[-2]
