"""The page in Chromium, from a click until every chart is drawn; and the briefing.

`python -m benchmarks.pages HOME` times each tab of each view of a computed home folder.
"""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from itertools import count
from math import inf
from pathlib import Path

from benchmarks.harness import Case, Contest
from benchmarks.inbox import write_inbox
from monitor.analyses.contract import VALUE_COLUMNS, Result
from monitor.core.clock import utc_now
from monitor.settings import load_settings
from monitor.store.database import open_database
from monitor.store.published import Published
from monitor.store.publishing import publish
from monitor.store.runs import Run, RunSpec
from tests.conftest import SHARED_DATA
from tests.page.browsing import Reader, reading, run_monitor

STORED_RUNS = 100


def demo(scratch: Path) -> Path:
    run_monitor(scratch, "demo", "--no-ui")
    return scratch / "simulated-demo"


def real_inbox(scratch: Path) -> Path:
    run_monitor(scratch, "refresh", SHARED_DATA / "inbox")
    return scratch


def long_history(scratch: Path) -> Path:
    run_monitor(scratch, "refresh", SHARED_DATA / "long-history" / "inbox")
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


def warm_seconds(reader: Reader, tours: int = 2) -> dict[str, float]:
    """The least time that each tab of each view takes. A first tour warms them all."""
    list(reader.open().tour())
    seconds: dict[str, float] = {}
    for _ in range(tours):
        start = time.perf_counter()
        for place in reader.tour():
            seconds[place] = min(time.perf_counter() - start, seconds.get(place, inf))
            start = time.perf_counter()
    return seconds


def slowest_view(build: Callable[[Path], Path], scratch: Path) -> Contest:
    running = ExitStack()
    reader = running.enter_context(reading(build(scratch)))
    seconds = warm_seconds(reader, tours=1)
    view, _, tab = max(seconds, key=seconds.__getitem__).partition(": ")

    def leave() -> None:
        reader.go_to("Alerts" if view == "Overview" else "Overview")

    def show(place: int) -> None:
        if (button := reader.tabs().nth(place)).get_attribute("aria-selected") != "true":
            reader.act(button.click)

    leave()
    reader.go_to(view)
    if tab and (place := reader.tabs().all_inner_texts().index(tab)):
        return Contest(ours=partial(show, place), before_each=partial(show, 0), close=running.close)
    if tab:
        show(0)
    return Contest(ours=lambda: reader.go_to(view), before_each=leave, close=running.close)


def briefing(scratch: Path) -> Contest:
    home = demo(scratch)
    return Contest(ours=lambda: run_monitor(home, "report", "-o", scratch / "briefing.html"))


def drafting(scale: float, scratch: Path) -> Contest:
    run_monitor(scratch, "refresh", write_inbox(scratch / "inbox", scale))
    return Contest(ours=lambda: run_monitor(scratch, "editions", "draft"))


def approving(scale: float, scratch: Path) -> Contest:
    numbers = count(1)
    return Contest(
        ours=lambda: run_monitor(scratch, "editions", "approve", next(numbers)),
        before_each=drafting(scale, scratch).ours,
    )


SYSTEMS = {"the demo": demo, f"the demo and {STORED_RUNS} more runs": demo_with_many_runs}
if SHARED_DATA.is_dir():
    SYSTEMS |= {"the real inbox": real_inbox, "long-history": long_history}

CASES = [
    *(
        Case(
            name="Slowest view, warm",
            size=size,
            prepare=partial(slowest_view, build),
            target_seconds=1,
        )
        for size, build in SYSTEMS.items()
    ),
    Case(name="`monitor report`", size="the demo", prepare=briefing),
    *(
        Case(name=f"`monitor editions {verb}`", size=size, prepare=partial(prepare, scale))
        for verb, prepare in (("draft", drafting), ("approve", approving))
        for size, scale in (("small inbox", 1), ("10× inbox", 10))
    ),
]

if __name__ == "__main__":
    with reading(Path(sys.argv[1]).resolve()) as at_the_page:
        for name, taken in warm_seconds(at_the_page).items():
            print(f"{taken:5.2f} s  {name}")
