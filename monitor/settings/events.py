"""Stress events: what a backtest scores rules against, and what charts shade."""

from collections.abc import Iterable
from datetime import date
from fnmatch import fnmatchcase
from typing import Self

from pydantic import Field, model_validator

from monitor.core.models import Frozen


class Event(Frozen):
    name: str = Field(min_length=1)
    start: date
    end: date
    datasets: tuple[str, ...] = ("*",)  # globs

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"{self.name!r} ends before it starts")
        return self


def events_of(events: Iterable[Event], dataset: str) -> list[Event]:
    """The events that concern a dataset, oldest first. Pass `settings.events`."""
    own = (each for each in events if any(fnmatchcase(dataset, glob) for glob in each.datasets))
    return sorted(own, key=lambda event: event.start)


def built_in_events() -> tuple[Event, ...]:
    """Each starts on a day that was news at the time, and not at a turn in any indicator."""
    return (
        # Sanyo Securities fails; the large banks are recapitalised.
        _event("Japan's banking crisis", "1997-11-03", "1999-03-31", "japan"),
        # Russia defaults; the Federal Reserve's third cut.
        _event("Russia and LTCM", "1998-08-17", "1998-11-17"),
        # The Nasdaq's peak and trough.
        _event("Dot-com bust", "2000-03-10", "2002-10-09"),
        # BNP Paribas freezes three funds; Bear Stearns is sold.
        _event("Subprime turmoil", "2007-08-09", "2008-03-17"),
        # Lehman Brothers files; the US recession ends.
        _event("Lehman and after", "2008-09-15", "2009-06-30"),
        # Greece asks for aid; the ECB promises to do whatever it takes.
        _event("Euro debt crisis", "2010-04-23", "2012-07-26"),
        # Shares begin to fall; the Federal Reserve widens its lending facilities.
        _event("COVID-19", "2020-02-20", "2020-04-09"),
        # Silicon Valley Bank announces its loss; First Republic is closed.
        _event("Bank failures of 2023", "2023-03-08", "2023-05-01"),
    )


def _event(name: str, start: str, end: str, dataset: str = "*") -> Event:
    first, last = date.fromisoformat(start), date.fromisoformat(end)
    return Event(name=name, start=first, end=last, datasets=(dataset,))
