"""When two spellings are one name, and how a name reads in a sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import combining, normalize

_MARK = r"[\s.,;:'’\"“”()\[\]/_&·、。・–—-]"
# Kept are marks between two digits (1-23 is not 12-3), and a closing minus (BBB- is not BBB).
_SPACING = re.compile(rf"(\d{_MARK}+(?=\d)|-$)|{_MARK}")
_WORD = re.compile(r"[^\W_]+(?:['’&.][^\W_]+)*")
# Initials have no vowel, or hold a digit, a stop or an ampersand, or start as no word does.
_INITIALS = re.compile(
    r"[B-DF-HJ-NP-TV-XZ]+$|(?!\d+(?:ST|ND|RD|TH)$).*[\d.&]|(?:BB|BM|BN|CB|FN|HSB|MB|PN|RB).{0,3}$"
)
_ABBREVIATIONS = {"ABN", "AG", "CIT", "II", "III", "ING", "MUFG", "NA", "SA", "UBS", "UMB", "US"}
_ABBREVIATIONS |= {"BOKF", "FIA", "GE", "GMAC", "ICBC", "TIAA", "UK", "USA", "USAA"}
_SPELLINGS = {"JPMORGAN": "JPMorgan"}
_SMALL_WORDS = {"AND", "AT", "DE", "DEL", "DI", "DO", "FOR", "IN", "OF", "THE", "UND"}


def name_key(name: str) -> str:
    """What is left without letter case, spaces and punctuation: `Acme, Inc.` is `ACME INC`."""
    return _SPACING.sub(r"\1", name.casefold()) or name


def without_accents(name: str) -> str:
    """A Latin name in plain letters. One in another script stays as it is."""
    if name.isascii():
        return name
    plain = "".join(letter for letter in normalize("NFKD", name) if not combining(letter))
    return plain if plain.isascii() else name


@lru_cache(100_000)
def without_capitals(name: str) -> str:
    """A name that is all in capitals as a person writes it: `PNC BANK, N.A.` is PNC Bank, N.A."""

    def respell(match: re.Match[str]) -> str:
        word = match[0]
        if word in _SMALL_WORDS and match.start() and match.end() < len(name):
            return word.lower()
        if word in _SPELLINGS:
            return _SPELLINGS[word]
        is_short = word in _ABBREVIATIONS or (word == name and len(word) < 5)
        return word if is_short or _INITIALS.match(word) else word.capitalize()

    return _WORD.sub(respell, name) if name.isupper() else name


def told_apart(names: Sequence[str], ids: Iterable[str]) -> list[str]:
    """Names that are shown together. One that several have is followed by its id."""
    counts, pairs = Counter(names), zip(names, ids, strict=True)
    return [f"{name} ({its_id})" if counts[name] > 1 else name for name, its_id in pairs]


def in_words(column: str) -> str:
    """A column's name as it stands in a sentence: `non_core_deposits` is non-core deposits."""
    return column.replace("non_", "non-").replace("_term", "-term").replace("_", " ")
