"""The notes of loads and runs, and the problems of jobs: records that read as their words.

Code decides by a note's fields and never by its words, so the words may change freely. A note
that no code acts on may be plain text.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Self


class Topic(StrEnum):
    """The kind of fact that a note states."""

    OTHER = "other"
    NOT_COVERED = "not covered"  # banks or periods that a run's figures leave out; a caveat
    UNUSABLE_FILINGS = "unusable filings"  # how many of a file's filings were left out
    LONE_DATE = "lone date"  # a guess at a date's period, which other data may settle
    UNCONFIRMED = "unconfirmed"  # grave news in a held row
    BAD_SETTING = "bad setting"  # it names what the data does not have; a failure until mended
    FAILED_RUN = "failed run"  # an analysis could not compute a dataset


class Note(str):
    """A sentence, with the facts that it was made from.

    Args:
        words: What the reader sees.
        topic: The kind of fact.
        place: The file or the work that it is about.
        banks: The ids of the banks that the words name; None if that is not known.
        figures: Numbers and labels by name, for code that adds notes up or picks among them.
    """

    topic: Topic
    place: str
    banks: tuple[str, ...] | None
    figures: Mapping[str, Any]

    def __new__(
        cls,
        words: str,
        topic: str = Topic.OTHER,
        *,
        place: str = "",
        banks: Iterable[str] | None = (),
        figures: Mapping[str, Any] | None = None,
    ) -> Self:
        note = super().__new__(cls, words)
        note.topic, note.place, note.figures = Topic(topic), place, dict(figures or {})
        note.banks = None if banks is None else tuple(map(str, banks))
        return note

    @classmethod
    def of(cls, note: str) -> "Note":
        """A note as a record. Plain text may name any bank."""
        return note if isinstance(note, Note) else cls(note, banks=None)

    def placed(self, place: str, shown: str = "") -> "Note":
        """The same note about a file or sheet, after its name or the shorter one `shown`."""
        words = f"{shown or place}: {self}"
        return Note(words, self.topic, place=place, banks=self.banks, figures=self.figures)


def on_topic(notes: Iterable[str], topic: Topic) -> list[Note]:
    """Those of some notes that state one kind of fact."""
    return [note for note in map(Note.of, notes) if note.topic is topic]


def not_covered(counts: str, share: str, more: str = "") -> Note:
    """A caveat, with the words that a masked briefing may show as its figure `counts`.

    Args:
        counts: The start of a sentence that counts the banks.
        share: Its end, which gives their share of the assets.
        more: Further sentences.
    """
    return Note(
        f"{counts}{share}.{more}", Topic.NOT_COVERED, figures={"counts": f"{counts}.{more}"}
    )


def storable(text: str) -> str:
    """The text without what a database refuses: a failure may quote a file's name or bytes."""
    return text.replace("\0", "?").encode(errors="replace").decode()
