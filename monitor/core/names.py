"""When two spellings are one name."""

import re

_MARK = r"[\s.,;:'’\"“”()\[\]/_&·、。・–—-]"
# Kept are marks between two digits (1-23 is not 12-3), and a closing minus (BBB- is not BBB).
_SPACING = re.compile(rf"(\d{_MARK}+(?=\d)|-$)|{_MARK}")


def name_key(name: str) -> str:
    """What is left without letter case, spaces and punctuation: `Acme, Inc.` is `ACME INC`."""
    return _SPACING.sub(r"\1", name.casefold()) or name
