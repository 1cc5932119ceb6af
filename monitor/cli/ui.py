"""`monitor ui`."""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import opened
from monitor.core.jobs import log
from monitor.errors import MonitorError

if TYPE_CHECKING:
    from socket import socket

    from monitor.settings import Settings

app = typer.Typer()

PORT = 8501


@app.command()
def ui(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = PORT,
) -> None:
    """Serve the page, to this machine alone by default."""
    from monitor.ingest.inbox import make_inbox
    from monitor.page.server import listen

    # A database that cannot be reached is reported here, not to the first reader.
    with opened() as (settings, _):
        listener = listen(settings, port)
    # The empty page tells its reader to put files there. A service may have it read-only.
    with suppress(OSError):
        make_inbox(settings.inbox)
    _serve(settings, listener)


def open_page() -> None:
    """Serve the page on a free port, and open it in the browser."""
    import webbrowser
    from threading import Thread

    from monitor.page.server import listen, local_url
    from monitor.settings import load_settings

    settings = load_settings()
    try:
        listener = listen(settings, PORT)
    except MonitorError:
        listener = listen(settings, 0)
    # A terminal browser does not return until it is closed, and needs the server meanwhile.
    Thread(target=webbrowser.open, args=[local_url(settings, listener)], daemon=True).start()
    _serve(settings, listener)


def _serve(settings: Settings, listener: socket) -> None:
    from monitor.page.server import local_url, serve

    url = settings.page_url if settings.sign_in else local_url(settings, listener)
    log.info("The page is at %s (Ctrl+C stops it)", url)
    if not log.isEnabledFor(logging.DEBUG):
        log.setLevel(logging.WARNING)  # readers see the progress of their own work on the page
    with listener, suppress(KeyboardInterrupt):
        serve(settings, listener)
