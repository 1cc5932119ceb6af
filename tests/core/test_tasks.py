import os

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from monitor.analyses.contract import Deferred
from monitor.engine import ahead, tasks
from monitor.engine.tasks import TaskCache, TaskExecutor, fingerprint
from monitor.engine.workers import Workers
from monitor.errors import MonitorError
from monitor.refresh import Refresher
from monitor.settings import load_settings
from monitor.store.database import open_database
from monitor.store.encoding import decode, encode
from monitor.store.published import Published, StoredTables
from tests.core.helpers import exported, loan_book, write, write_book
from tests.core.task_functions import doubled, process_id, square, square_in_company, square_or_die

TASKS = [(number,) for number in range(8)]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as running:
        yield running.scheduler_address


def squares(results):
    return [int(result["square"]) for result in results]


def test_different_arguments_have_different_fingerprints():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": ["x", "y"]})
    things = [
        *(1, 1.0, True, "1", None, ("a", "b"), ("ab",), (("a",), "b"), {"a": 1}, {"a": 2}),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, np.int64), np.array(["a"]), np.array(["b"])),
        *(frame, frame[::-1], frame.assign(b=["x", "z"]), frame.rename(columns={"a": "c"})),
    ]
    assert len({fingerprint(thing) for thing in things}) == len(things)
    assert fingerprint(frame) == fingerprint(frame.copy())


def test_a_cached_task_is_neither_fetched_nor_computed_again(tmp_path):
    fetches = []

    def deferred(number):
        return Deferred(
            str(number), lambda: fetches.append(number) or pd.DataFrame({"x": [number]})
        )

    def run(code, numbers):
        executor = TaskCache(tmp_path / "cache", code, TaskExecutor())
        results = executor.map(doubled, [(deferred(number),) for number in numbers])
        executor.forget_unused()
        return [int(result["frame"]["x"].iloc[0]) for result in results]

    assert run("old", [1, 2]) == [2, 4]
    assert run("old", [2, 3]) == [4, 6]
    assert run("new", [3]) == [6]
    assert fetches == [1, 2, 3, 3]
    (kept,) = tmp_path.glob("cache/*")
    kept.write_bytes(b"")
    assert run("new", [3]) == [6]


def test_any_flipped_bit_in_the_cache_is_recomputed(tmp_path):
    def run():
        task = (pd.DataFrame({"x": [3]}),)
        return TaskCache(tmp_path / "cache", "code", TaskExecutor()).map(doubled, [task])[0]

    run()
    (entry,) = tmp_path.glob("cache/*")
    whole = entry.read_bytes()
    assert entry.stat().st_mode & 0o077 == 0
    for place in [*range(40), *range(40, len(whole), 50)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        entry.write_bytes(damaged)
        assert {name: table["x"].tolist() for name, table in run().items()} == {"frame": [6]}
        assert entry.read_bytes() == whole


@pytest.fixture
def no_workers():
    Workers.stop()
    yield
    Workers.stop()


def test_heavy_tasks_are_shared_with_a_worker_and_light_ones_stay(no_workers, tmp_path):
    executor = TaskExecutor(workers=2)
    assert {int(each["id"]) for each in executor.map(process_id, TASKS)} == {os.getpid()}
    assert Workers.running is None
    meeting = Deferred("", lambda: str(tmp_path), heavy=True)
    results = executor.map(square_in_company, [(number, meeting) for number in range(4)])
    assert squares(results) == [0, 1, 4, 9]
    assert len(list(tmp_path.glob("*.pid"))) == 2


def test_the_task_of_a_local_worker_that_dies_is_done_here(no_workers, tmp_path):
    meeting = Deferred("", lambda: str(tmp_path), heavy=True)
    arguments = [(number, meeting, os.getpid()) for number in range(4)]
    assert squares(TaskExecutor(workers=2).map(square_in_company, arguments)) == [0, 1, 4, 9]


@pytest.mark.parametrize(("worth_warming", "offered"), [(2**20, 2), (0, 3)])
def test_runs_that_a_worker_computed_are_those_of_one_process(
    no_workers, monitor, home, tmp_path, monkeypatch, worth_warming, offered
):
    """A worker that starts early is offered every book while the series are being loaded."""
    monkeypatch.setattr(ahead, "WORTH_WARMING_BYTES", worth_warming)
    write(tmp_path / "inbox/series/other.csv", "series,period,value\nA,2020Q1,1\n")
    for number in range(3):
        book = loan_book([2018, 2019], seed=number)
        write(tmp_path / f"inbox/loans/book-{number}/loans.csv", book.to_csv(index=False))

    def published():
        monitor("refresh", tmp_path / "inbox")
        with open_database(load_settings()) as database:
            runs = Published.as_of(database).runs.values()
            tables = [(run.id, run.dataset, StoredTables(database, run).digests) for run in runs]
        return exported(monitor), tables

    alone, from_workers = published(), []

    def awaited(future):
        return from_workers.append(future.result()) or from_workers[-1]

    monkeypatch.setattr(ahead, "take_result", awaited)
    monkeypatch.setenv("MONITOR_HOME", str(tmp_path / "other"))
    monkeypatch.setenv("MONITOR_WORKERS", "2")
    assert published() == alone
    assert len(from_workers) == offered and Workers.running is None


def test_a_run_that_began_before_a_later_load_is_not_published(
    no_workers, monitor, home, tmp_path, monkeypatch
):
    write_book(home, loan_book([2018, 2019]))
    write(home / "inbox/series/other.csv", "series,period,value\nA,2020Q1,1\n")
    write(tmp_path / "later/loans/d/later.csv", loan_book([2020]).to_csv(index=False))
    monkeypatch.setattr(ahead, "WORTH_WARMING_BYTES", 0)
    monkeypatch.setattr(ahead, "take_result", lambda future: future.result())
    monkeypatch.setenv("MONITOR_WORKERS", "2")
    with open_database(settings := load_settings()) as database:
        refresher = Refresher(database, settings)
        refresher.refresh([refresher.inbox(), refresher.inbox(tmp_path / "later")])
        run = Published.as_of(database).runs["loans", "d"]
    assert run.data_through == "2020"


def test_a_table_comes_back_as_it_was_stored():
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            "kind": pd.Categorical(["x", "y"]),
            "number": np.array([1, np.nan], "float32"),
            "day": pd.to_datetime(["2020-01-02", None]),
        }
    )
    for table in (frame, frame.set_index("text"), frame[1:]):
        pd.testing.assert_frame_equal(decode(encode(table)), table)


def test_a_cluster_publishes_the_same_values(cluster, monitor, home, tmp_path, monkeypatch):
    write_book(home, book := loan_book(range(2015, 2020)))
    monitor("refresh")
    local = exported(monitor)
    write_book(tmp_path / "other", book)
    monkeypatch.setenv("MONITOR_HOME", str(tmp_path / "other"))
    monkeypatch.setenv("MONITOR_DASK_SCHEDULER", cluster)
    monitor("refresh")
    assert exported(monitor) == local != {}
    results = TaskExecutor(dask_scheduler=cluster).map(process_id, TASKS)
    assert os.getpid() not in {int(each["id"]) for each in results}


def test_a_killed_worker_loses_nothing(cluster, tmp_path):
    arguments = [(number, str(tmp_path / "died")) for number in range(8)]
    results = TaskExecutor(dask_scheduler=cluster).map(square_or_die, arguments)
    assert (tmp_path / "died").exists()
    assert squares(results) == [number**2 for number in range(8)]


def test_a_cluster_that_is_not_there_is_reported(monkeypatch):
    monkeypatch.setattr(tasks, "CONNECT_SECONDS", 0.2)
    with pytest.raises(MonitorError, match="did not answer"):
        TaskExecutor(dask_scheduler="tcp://127.0.0.1:1").map(square, TASKS)
