"""The wording that messages, views and the briefing share: counts, lists and dates."""

from collections.abc import Sequence
from datetime import date


def capitalised(words: str) -> str:
    """The words with a capital first letter, and the rest as they are."""
    return words[:1].upper() + words[1:]


def counted(number: int, noun: str) -> str:
    """Such as "1 bank" or "1,200 banks"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def ordinal(percentile: float) -> str:
    """The nearest whole percentile, such as "92nd"."""
    number = round(percentile)
    endings = {} if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"


def long_date(day: date) -> str:
    """Such as "5 March 2024"."""
    return f"{day.day} {day:%B %Y}"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """Names as a sentence lists them. Semicolons part those that hold commas."""
    if any("," in name for name in names):
        return "; ".join(names)
    return f" {conjunction} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def first_few(names: Sequence[str], most: int, count: int | None = None) -> str:
    """The start of a long list, such as "A, B, C and 12 more".

    Args:
        names: All of them, or at least those to show.
        most: How many are shown.
        count: How many there are, if `names` is only their start.
    """
    rest = (len(names) if count is None else count) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def first_lines(lines: Sequence[str], most: int) -> list[str]:
    """The first of many sentences, and then one that counts the rest."""
    rest = len(lines) - most
    return [*lines[:most], f"And {rest:,} more."] if rest > 0 else list(lines)
