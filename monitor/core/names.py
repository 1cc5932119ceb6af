"""When two spellings are one name."""

import re

# Between two digits a mark is part of a code: 1-23 is not 12-3.
_SPACING = re.compile(r"(\d[\W_]+(?=\d))|[\W_]+")


def name_key(name: str) -> str:
    """What is left without letter case, spaces and punctuation: `Acme, Inc.` is `ACME INC`."""
    return _SPACING.sub(r"\1", name.casefold()) or name
