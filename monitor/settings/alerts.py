"""Settings of rules, their delivery, and the stress events that they are scored against."""

import re
from collections.abc import Iterable
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator
from pydantic_settings import NoDecode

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
    concerned = (
        event for event in events if any(fnmatchcase(dataset, glob) for glob in event.datasets)
    )
    return sorted(concerned, key=lambda event: event.start)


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


_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(?:\.[\w-]+)*"
_MAILBOX = re.compile(rf"({_ADDRESS})|[^<>@\r\n]*<({_ADDRESS})>", re.ASCII)
_BETWEEN_COMMAS = re.compile(r'(?:"[^"]*"|[^,;])+')


def bare_address(mailbox: str) -> str:
    """`ann@example.org`, from that or from `Ann <ann@example.org>`."""
    if not (match := _MAILBOX.fullmatch(mailbox.strip())):
        raise ValueError(f"{mailbox.strip()!r} is not a mail address")
    return match[1] or match[2]


def _checked_mailbox(mailbox: str) -> str:
    bare_address(mailbox)
    return mailbox.strip()


def _split(written: object) -> object:
    if isinstance(written, str):
        return [part for part in _BETWEEN_COMMAS.findall(written) if part.strip()]
    return written


Addresses = Annotated[
    tuple[Annotated[str, AfterValidator(bare_address)], ...], NoDecode, BeforeValidator(_split)
]


class AlertSettings(Frozen):
    smtp_url: SecretStr | None = Field(
        default=None,
        description="The mail server: `smtp://host:25`, `smtp+starttls://user:password@host:587` "
        "or `smtps://user:password@host:465`.",
    )
    smtp_ca_file: Path | None = Field(
        default=None,
        description="The PEM file of a private authority that signed the mail server's "
        "certificate. Default: the system's authorities.",
    )
    mail_from: Annotated[str, AfterValidator(_checked_mailbox)] | None = Field(
        default=None, description="The sender of mail. Default: `monitor@` this machine's name."
    )
    mail_to: Addresses = Field(
        default=(), description="Who hears of rules with no recipients of their own."
    )
    webhook_url: SecretStr | None = Field(
        default=None, description="An address to which all alerts are also posted, as JSON."
    )
    alert_names_to: tuple[str, ...] | None = Field(
        default=None,
        description="Who gets alerts that name banks: addresses, patterns such as `*@domain`, and "
        "`webhook`. All others get them masked, as a briefing is. Default: `mail_to`.",
    )
    delivery_timeout_seconds: float = Field(
        default=30, gt=0, description="How long to wait for the mail server or the webhook."
    )
    rules: tuple[dict[str, Any], ...] = Field(
        default=(), description="Alert rules. One with a default rule's name changes that rule."
    )
    events: tuple[Event, ...] = Field(
        default_factory=built_in_events,
        description="Stress events for backtests and charts. They replace the built-in list.",
    )
    warning_days: int = Field(
        default=365, ge=1, description="How long before an event a backtest credits an alert."
    )
