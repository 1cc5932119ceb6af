"""When two spellings are one name, and how a column's name reads in a sentence."""

import re

_MARK = r"[\s.,;:'’\"“”()\[\]/_&·、。・–—-]"
# Kept are marks between two digits (1-23 is not 12-3), and a closing minus (BBB- is not BBB).
_SPACING = re.compile(rf"(\d{_MARK}+(?=\d)|-$)|{_MARK}")


def name_key(name: str) -> str:
    """What is left without letter case, spaces and punctuation: `Acme, Inc.` is `ACME INC`."""
    return _SPACING.sub(r"\1", name.casefold()) or name


def in_words(column: str) -> str:
    """A column's name as it stands in a sentence: `non_core_deposits` is non-core deposits."""
    return column.replace("non_", "non-").replace("_term", "-term").replace("_", " ")
