"""The entry point: the commands, logging, and what becomes of a failure."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from monitor.cli import (
    alerts,
    backtest,
    banks,
    briefing,
    changes,
    export,
    loads,
    refresh,
    service,
    status,
    stress,
)
from monitor.cli.common import printable
from monitor.core.jobs import log, tune_interpreter
from monitor.errors import MonitorError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (
    *(refresh, loads, status, export, changes, backtest),
    *(alerts, banks, stress, briefing, service),
):
    app.add_typer(commands.app)


class _StandardError(logging.Handler):
    """Looks the stream up for each line, since a progress bar stands in for it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "error: " if record.levelno >= logging.ERROR else ""
        print(printable(prefix + self.format(record)), file=sys.stderr, flush=True)


@app.callback()
def options(
    verbose: Annotated[bool, typer.Option("--verbose", help="Show where a fault arose.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only results and errors.")] = False,
) -> None:
    """Watch whether banks and markets are crowding into the same position."""
    log.handlers, log.propagate = [_StandardError()], False
    log.setLevel(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)


def main() -> None:
    # Work is shared among processes. A library that is loaded late would start threads too.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    tune_interpreter()
    atexit.register(gc.freeze)  # or Python's last collection takes half a second
    try:
        app()
    except (MonitorError, OSError) as error:
        log.debug("The traceback:", exc_info=True)
        log.error("%s", error)
        sys.exit(1)
    finally:
        if workers := sys.modules.get("monitor.engine.workers"):
            workers.Workers.stop()  # or leaving would wait for one that is still starting
