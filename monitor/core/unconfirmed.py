"""Grave news in held rows. It is in no figure, so it is told in words, as unconfirmed."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

from monitor.core.names import without_capitals
from monitor.core.notes import Note, Topic

MOST_TOLD = 3
OPENING = "Held as a possible slip, but grave if right:"


class Sign(StrEnum):
    """What a filing may show of a bank in danger."""

    LITTLE_CAPITAL = "little capital"
    EQUITY_LOST = "a fall in equity"
    RUN = "a run on deposits"
    BAD_LOANS = "many bad loans"
    LOSS = "a large loss"
    BROKERED = "many brokered deposits"
    OTHER_ASSETS = "a leap in other assets"


_WITH_FIGURE = {
    Sign.LITTLE_CAPITAL: "capital of {:.1%} of assets",
    Sign.EQUITY_LOST: "{:.0%} of its equity gone",
    Sign.RUN: "{:.0%} of its deposits gone",
    Sign.BAD_LOANS: "bad loans of {:.1%} of assets",
    Sign.LOSS: "a loss of {:.1%} of assets",
    Sign.BROKERED: "brokered deposits of {:.0%} of assets",
    Sign.OTHER_ASSETS: "other assets up by {:.0%} of assets",
}


def unconfirmed_filing(bank: str, name: str, period: str, signs: Mapping[Sign, float]) -> Note:
    """The note on a held filing, given the figure of each sign that it shows."""
    title = bank if name in ("", bank) else f"{without_capitals(name)} ({bank})"
    shown = ", ".join(_WITH_FIGURE[sign].format(figure) for sign, figure in signs.items())
    figures = {"subject": bank, "period": period, "signs": list(signs)}
    words = f"{title}, {period}: {shown} (unconfirmed)."
    return Note(words, Topic.UNCONFIRMED, banks=[bank], figures=figures)


def unconfirmed_leap(series: str, period: str, reason: str) -> Note:
    """The note on the last held value of a series that has leapt."""
    words = f"{reason.removesuffix('.')} (unconfirmed)."
    return Note(words, Topic.UNCONFIRMED, figures={"subject": series, "period": period})


def in_words(notes: Sequence[Note]) -> str:
    """The first few notes, and a count of the banks and series that are not named."""
    told, rest = notes[:MOST_TOLD], notes[MOST_TOLD:]
    sentences: list[str] = [OPENING, *told] if notes else []
    sentences += _count_banks(rest, " more" if any(note.banks for note in told) else "")
    if count := sum(not note.banks for note in rest):
        sentences.append(f"{count:,} more series {'has' if count == 1 else 'have'} leapt.")
    return " ".join(sentences)


def without_banks(notes: Sequence[Note]) -> list[Note]:
    """The same news, with one note that counts the banks in place of theirs."""
    return [*_count_banks(notes), *(note for note in notes if note.banks == ())]


def _count_banks(notes: Sequence[Note], more: str = "") -> Iterator[Note]:
    if count := len({note.banks for note in notes if note.banks}):
        signs = [sign for sign in Sign if any(sign in n.figures.get("signs", ()) for n in notes)]
        banks = f"1{more} bank shows" if count == 1 else f"{count:,}{more} banks show"
        yield Note(f"{banks} {' or '.join(signs)}.", Topic.UNCONFIRMED)
