"""Finding the names of banks in what people write, as people shorten them."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import combining, normalize

from monitor.core.names import name_key

LONGEST_NAME = 8  # in words
WELL_KNOWN = 300  # the largest banks, which one word is enough to name
# Words that many banks' names share, or that a briefing is bound to use. Alone they name none.
_COMMON = """a an and april asset assets association august banc banca banco bancorp bancshares bank
bankers banking banks banque branch business capital card central co commercial community company
construction corp corporation credit customers de deposit equity euro exchange fed federal finance
financial first for fsb fund funding group high holding holdings home horizon in inc interest
international investment investors it june key lender lending loan loans ltd march market money
mortgage mutual na national no of on one our people plc private public real reserve retail sa
savings securities security services sovereign standard the this to total trade treasury trust two
us we world"""
_PLACES = """alabama alaska america american arizona arkansas california carolina colorado
connecticut dakota delaware east eastern european florida georgia hampshire hawaii idaho illinois
indiana iowa island jersey kansas kentucky louisiana maine maryland massachusetts mexico michigan
minnesota mississippi missouri montana nebraska nevada new north northern ohio oklahoma oregon
pennsylvania rhode south southern state states tennessee texas united usa utah vermont virginia
washington west western wisconsin wyoming york"""
# These name a bank only with a capital letter.
_ORDINARY = """alliance ally apple associated beacon bridge cadence charter chartered chase citizens
city commerce compass countrywide dime discover express fifth fleet frost guaranty independent
manufacturers marine merchants old peoples pinnacle popular premier prosperity regions republic
signature society sterling street summit third traders union valley wells"""
PLACES, ORDINARY = frozenset(_PLACES.split()), frozenset(_ORDINARY.split())
NAMELESS = PLACES | frozenset(_COMMON.split())
_WORD = re.compile(r"[^\W_]+")
_AFTER_OF = re.compile(r"(?i)\b(?:of|de|do|di) (?:the )?([^\W_]+)")
_ENDING = re.compile(r"(?<=...)(?:bank|banc|corp|group)$")
_BETWEEN_SENTENCES = re.compile(r"(?<=\w{4})[.!?:]\s|\n\s*[\n#*|-]")


def names_in(text: str, names: Sequence[str]) -> list[str]:
    """The passages of a text that may be one of some names.

    A whole name counts in any case, and any start of one if it is capitalised: "Key Bank" for
    KeyBank National Association. So does any one word of a well-known bank's name, in any case
    unless it is an ordinary word: "Schwab", "Citi" or "flagstar". A common word or a place names
    no bank by itself. Nor does a small bank's first word where it opens a sentence. Spaces,
    punctuation and accents make no difference.

    Args:
        text: What someone wrote.
        names: Those of the largest banks first.
    """
    places = PLACES | {_key([word]) for name in names for word in _AFTER_OF.findall(name)}
    in_any_case, if_capitalised, within_a_sentence = set(), set(), set()
    for rank, name in enumerate(name for name in names if not name.isdigit()):
        words = [_key([word]) for word in _WORD.findall(re.sub(r"(?i)^the ", "", name))]
        starts = [words[:count] for count in range(2, len(words) + 1)]
        in_any_case.add("".join(words))
        if_capitalised |= {"".join(start) for start in starts if not places.issuperset(start)}
        within_a_sentence |= {word for word in words[:1] if len(word) > 3} - places
        if rank < WELL_KNOWN:
            short = {*words[:1], *({*words} - places)}
            short |= {_ENDING.sub("", word) for word in short}
            if_capitalised |= {word for word in short if word.isalpha() and len(word) > 2}
            in_any_case |= {word for word in short - ORDINARY if word.isalpha() and len(word) > 3}
    passages = []
    for sentence in _BETWEEN_SENTENCES.split(text):
        spots, reached = list(_WORD.finditer(sentence)), 0
        for at, first in enumerate(spots):
            for last in reversed(spots[at : at + LONGEST_NAME]):
                passage = sentence[first.start() : last.end()]
                key = _key(_WORD.findall(passage))
                is_capitalised = not (first[0].islower() or last[0].islower())
                is_short = key in if_capitalised or (at > 0 and key in within_a_sentence)
                is_name = key in in_any_case or (is_capitalised and is_short)
                if is_name and key not in NAMELESS and last.end() > reached:
                    passages.append(passage)
                    reached = last.end()
    return list(dict.fromkeys(passages))


def _key(words: Iterable[str]) -> str:
    letters = normalize("NFKD", "".join(words))
    return name_key("".join(letter for letter in letters if not combining(letter)))
