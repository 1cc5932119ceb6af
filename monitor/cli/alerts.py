"""`monitor alerts`: listing, handling and delivering alerts."""

import re
from dataclasses import asdict
from datetime import timedelta
from typing import Annotated

import typer

from monitor.cli.banks import read_reviews
from monitor.cli.common import (
    AsOf,
    By,
    ListFormat,
    Listing,
    finish,
    log_command,
    opened,
    print_json,
    print_records,
    print_table,
)
from monitor.core.clock import utc_now
from monitor.core.jobs import log
from monitor.core.users import User

app = typer.Typer()
group = typer.Typer(
    help="List, acknowledge and silence alerts; test delivery.", no_args_is_help=True
)
app.add_typer(group, name="alerts")

LONGEST_SILENCE = timedelta(days=366)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _parse_length(text: str) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,6})([mhdw]?)", text.strip())):
        raise typer.BadParameter(f"{text!r} is not a length such as 90m, 12h, 7d or 2w")
    length = timedelta(**{_UNITS[match[2] or "d"]: int(match[1])})
    if not timedelta(0) < length <= LONGEST_SILENCE:
        raise typer.BadParameter("a silence lasts up to 366 days; disable the rule for longer")
    return length


def _parse_address(text: str) -> str:
    from monitor.settings.alerts import bare_address

    try:
        return bare_address(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


@group.command("list")
def list_alerts(
    everything: Annotated[bool, typer.Option("--all", help="Resolved ones too.")] = False,
    as_of: AsOf = None,
    listing: Listing = ListFormat.TEXT,
) -> None:
    """List the alerts that are firing or pending, and the silences."""
    from monitor.alerts.listing import alerts_at
    from monitor.store.alerts import silences_at

    moment = as_of or utc_now()
    with opened() as (_, database), database.reading() as connection:
        alerts, silences = alerts_at(database, as_of), silences_at(connection, moment)
    records = [
        alert.as_record() for alert in alerts if everything or alert.episode.state != "resolved"
    ]
    shown = ("id", "state", "severity", "kind", "rule", "dataset", "subject", "period", "cause")
    if_none = "No alerts." if everything else "No open alerts."
    print_records(records, (*shown, "handling"), if_none, listing)
    if silences and listing is ListFormat.TEXT:
        print("\nSILENCES")
        shown_of_silences = ("id", "rule", "dataset", "subject", "ends_at", "author", "reason")
        print_records([asdict(silence) for silence in silences], shown_of_silences)


@group.command()
def show(alert: int) -> None:
    """Show one alert in full, with its comments, deliveries and reviews of banks."""
    from monitor.alerts.listing import alert_details, get_alerts
    from monitor.supervision.reviews import banks_named_by

    with opened() as (_, database):
        [shown] = get_alerts(database, [alert], utc_now())
        named = banks_named_by(shown.episode)
        reviews = read_reviews(database, None, None)[2] if named else []
    lines = [
        ("review", f"{review.name}: {review.state}. {review.latest.note}")
        for review in reviews
        if review.dataset == shown.episode.dataset and review.bank in named
    ]
    print_table(("alert", str(alert)), [*alert_details(shown), *lines])


@group.command()
def ack(
    alerts: Annotated[list[int], typer.Argument(metavar="ID...")],
    comment: Annotated[str, typer.Option(help="What was found or done.")] = "",
    by: By = None,
) -> None:
    """Record that someone has seen these alerts."""
    from monitor.alerts.listing import remark

    with opened() as (_, database):
        remark(database, alerts, User.at_command_line(by), comment, utc_now(), acknowledges=True)
    log.info("Acknowledged: %s.", ", ".join(map(str, alerts)))


@group.command()
def comment(alert: int, words: str, by: By = None) -> None:
    """Add a comment to an alert."""
    from monitor.alerts.listing import remark

    with opened() as (_, database):
        remark(database, [alert], User.at_command_line(by), words, utc_now(), acknowledges=False)
    log.info("Added the comment to alert %d.", alert)


@group.command()
def silence(
    target: Annotated[str, typer.Argument(help="An alert's id, or a rule's name or glob.")],
    length: Annotated[
        timedelta,
        typer.Option("--for", parser=_parse_length, metavar="LENGTH", help="Such as 12h or 2w."),
    ] = "7d",  # type: ignore[assignment]  # Typer parses a default as it does an argument.
    dataset: Annotated[str | None, typer.Option(help="Only datasets that match.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only subjects that match.")] = None,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "",
    by: By = None,
) -> None:
    """Hold back messages for a time. What still fires afterwards is sent then."""
    from monitor.alerts.listing import scope_of
    from monitor.store.alerts import Silence, add_silence

    now = utc_now()
    with opened() as (settings, database):
        rule, datasets, subjects = scope_of(database, settings, target, now)
        wanted = Silence(
            rule=rule,
            dataset=dataset or datasets,
            subject=subject or subjects,
            starts_at=now,
            ends_at=now + length,
            author=User.at_command_line(by).name,
            reason=reason,
        )
        with database.writing() as connection:
            added = add_silence(connection, wanted)
        log_command(database, by)
    log.info(
        "Silence %d holds back %s until %s UTC.", added, rule, f"{wanted.ends_at:%Y-%m-%d %H:%M}"
    )


@group.command()
def unsilence(silence: int) -> None:
    """End a silence early."""
    from monitor.store.alerts import lift_silence

    with opened() as (_, database):
        with database.writing() as connection:
            lift_silence(connection, silence, utc_now())
        log_command(database)
    log.info("Silence %d has ended. The next refresh sends what still fires.", silence)


@group.command()
def rules(listing: Listing = ListFormat.TEXT) -> None:
    """List the rules in force; exit 1 if one of yours is faulty."""
    from monitor.alerts.rules import OWN, rulebook
    from monitor.settings import load_settings

    book = rulebook(load_settings())
    if listing is ListFormat.JSON:
        print_json([rule.model_dump(mode="json") for rule in book.rules.values()])
    else:
        records = [
            rule.model_dump()
            | {"fires": rule.condition}
            | ({"kind": ""} if rule.analysis == OWN else {})
            for rule in book.rules.values()
        ]
        shown = ("name", "kind", "severity", "indicator", "dataset", "subject", "fires")
        print_records(records, shown)
    for fault in book.faults.values():
        log.error("%s", fault)
    raise typer.Exit(1 if book.faults else 0)


@group.command()
def test(
    to: Annotated[
        list[str] | None,
        typer.Option(parser=_parse_address, metavar="ADDRESS", help="Default: every recipient."),
    ] = None,
) -> None:
    """Send a test message to each recipient and the webhook. Nothing is stored."""
    from monitor.alerts.delivery import send_test
    from monitor.settings import load_settings

    finish(send_test(load_settings(), to or [], utc_now()), "")


@group.command()
def outbox(listing: Listing = ListFormat.TEXT) -> None:
    """List every message to every recipient, with what became of it."""
    from monitor.store.outbox import all_deliveries

    with opened() as (_, database), database.reading() as connection:
        records = [asdict(delivery) for delivery in all_deliveries(connection)]
    shown = ("queued_at", "recipient", "status", "attempts", "title", "problem")
    print_records(records, shown, "Nothing has been queued.", listing)


@group.command()
def cancel(
    recipient: str,
    instead: Annotated[
        str | None,
        typer.Option(parser=_parse_address, metavar="ADDRESS", help="Send them here instead."),
    ] = None,
) -> None:
    """Give up on the messages that wait for a recipient, such as a mistyped one."""
    from monitor.alerts.delivery import give_up_on

    with opened() as (_, database):
        count = give_up_on(database, recipient, instead, utc_now())
        log_command(database)
    fate = f"The next refresh sends them to {instead}." if instead else "They will not be sent."
    log.info("Messages taken from %s: %d. %s", recipient, count, fate)
