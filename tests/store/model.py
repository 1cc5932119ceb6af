"""What is known on a day, worked out from the whole history in the plainest way."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple


class Row(NamedTuple):
    subject: str
    period: str
    value: int
    known: int  # the file's day, unless it is a file of vintages


@dataclass(eq=False)
class Version:
    """One version of a file. Days are numbers."""

    file: int
    number: int  # in the order of loading
    known: int
    rows: list[Row]
    replaces_from: str
    held: set[Row]
    beside: set[int] = field(default_factory=set)  # the other files then in its folder
    accepted: float = inf
    retracted: float = inf

    def replaces(self, row, held):
        """Held rows replace nothing of their subject, nor of a wholly held period or file."""
        in_period = {each for each in self.rows if each.period == row.period}
        dropped = row[:2] not in [each[:2] for each in self.rows]
        spared = any(each.subject == row.subject for each in held) or (
            in_period and in_period <= held
        )
        waits = spared if dropped else row[:2] in [each[:2] for each in held]
        return row.period >= self.replaces_from and not waits and set(self.rows) != held


def known_on(day, versions, adding_up=False):
    said = []
    for version in sorted(versions, key=lambda each: (each.known, each.number)):
        if version.retracted > day:
            held = version.held if version.accepted > day else set()
            if version.known <= day:
                said = [
                    (v, r)
                    for v, r in said
                    if v.file != version.file or not version.replaces(r, held)
                ]
            said += [(version, row) for row in version.rows if row.known <= day and row not in held]
    said.sort(key=lambda each: (each[1].known, each[0].number))
    last = {row[:2]: version for version, row in said}
    parts = {key: {} for key in last}
    for version, row in said:
        earlier, later = sorted((version, last[row[:2]]), key=lambda each: each.number)
        if earlier is later or (adding_up and earlier.file in later.beside):
            parts[row[:2]][version.file] = row.value
    return {key: sum(values.values()) for key, values in parts.items()}
