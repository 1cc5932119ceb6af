"""The page in Chromium, from a click until every chart is drawn; and the briefing."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path

from benchmarks.harness import Case, Contest
from monitor.analyses.contract import VALUE_COLUMNS, Result
from monitor.core.clock import utc_now
from monitor.settings import load_settings
from monitor.store.database import open_database
from monitor.store.published import Published
from monitor.store.publishing import publish
from monitor.store.runs import Run, RunSpec
from tests.conftest import SHARED_DATA
from tests.page.browsing import Reader, chromium, run_monitor, served

STORED_RUNS = 100


def demo(scratch: Path) -> Path:
    run_monitor(scratch, "demo", "--no-ui")
    return scratch / "simulated-demo"


def real_inbox(scratch: Path) -> Path:
    run_monitor(scratch, "refresh", SHARED_DATA / "inbox")
    return scratch


def demo_with_many_runs(scratch: Path) -> Path:
    """The hardest case for the store: each added run restates every value."""
    home = demo(scratch)
    with open_database(load_settings(home)) as database:
        published = Published.as_of(database)
        for run in published.runs.values():
            republish(Published(database, [run]), run, STORED_RUNS // len(published.runs))
    return home


def republish(published: Published, run: Run, times: int) -> None:
    values = published.frame()[list(VALUE_COLUMNS)]
    spec = {each.name: getattr(run, each.name) for each in fields(RunSpec)}
    tables = dict(published.tables(run.analysis, run.dataset))
    for left in reversed(range(times)):
        result = Result(
            values=values.assign(value=values["value"] * (1 + left * 1e-9)),
            tables={} if left else tables,
            data_through=run.data_through,
            overdue_after=run.overdue_after,
        )
        again = RunSpec(**spec | {"known_at": utc_now()})
        with published.database.writing() as connection:
            publish(connection, again, result, run.input_digest, utc_now())


def slowest_view(build: Callable[[Path], Path]) -> Callable[[Path], Contest]:
    def prepare(scratch: Path) -> Contest:
        running = ExitStack()
        address = running.enter_context(served(build(scratch)))
        reader = Reader(running.enter_context(chromium()), address).open()
        places = [(view, tab) for view in reader.views() for tab in tabs_of(reader, view)]
        contests = [opening(reader, *place) for place in places]
        slowest = max(contests, key=seconds)
        if reader.faults:
            running.close()
            raise RuntimeError(reader.faults)
        return replace(slowest, close=running.close)

    return prepare


def tabs_of(reader: Reader, view: str) -> range:
    """Opening each one is also what warms it."""
    reader.go_to(view)
    return range(len(list(reader.sections())))


def opening(reader: Reader, view: str, tab: int) -> Contest:
    if tab:
        choose = reader.tabs().nth(tab).click
        return Contest(ours=lambda: reader.act(choose), before_each=lambda: arrive(reader, view))
    return Contest(ours=lambda: reader.go_to(view), before_each=lambda: leave(reader, view))


def leave(reader: Reader, view: str) -> None:
    arrive(reader, view)
    reader.go_to("Data and jobs" if view == "Overview" else "Overview")


def arrive(reader: Reader, view: str) -> None:
    """At the view's first tab. The page may remember another, and a click on that does nothing."""
    reader.go_to("Alerts" if view == "Overview" else "Overview")
    reader.go_to(view)
    next(reader.sections())


def seconds(contest: Contest) -> float:
    contest.before_each()
    start = time.perf_counter()
    contest.ours()
    return time.perf_counter() - start


def briefing(scratch: Path) -> Contest:
    home = demo(scratch)
    return Contest(ours=lambda: run_monitor(home, "report", "-o", scratch / "briefing.html"))


SYSTEMS = {"the demo": demo, f"the demo and {STORED_RUNS} more runs": demo_with_many_runs}
if SHARED_DATA.is_dir():
    SYSTEMS["the real inbox"] = real_inbox

CASES = [
    *(
        Case(name="Slowest view, warm", size=size, prepare=slowest_view(build), target_seconds=1)
        for size, build in SYSTEMS.items()
    ),
    Case(name="`monitor report`", size="the demo", prepare=briefing),
]
