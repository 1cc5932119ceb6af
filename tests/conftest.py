import os
import shutil
import subprocess
import sys
import uuid
from functools import cache, partial
from pathlib import Path

import pytest
import sqlalchemy as sa
import typer

from monitor.charts import drawing
from monitor.core.jobs import tune_interpreter

tune_interpreter()

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
POSTGRES_URL = os.environ.get("MONITOR_TEST_POSTGRES_URL")
POSTGRES_REQUIRED = bool(os.environ.get("MONITOR_TEST_REQUIRE_POSTGRES"))
MAIN_MODULE = sys.modules["__main__"]


class CompiledStatements(dict):
    """SQLAlchemy's cache, shared by all engines of one dialect. Each command makes an engine."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


def pytest_configure():
    """Thousands of commands run in one process, which need not prepare each of them afresh."""
    shared = {"compiled_cache": CompiledStatements()}
    sa.create_engine = partial(sa.create_engine, execution_options=shared)
    typer.main.get_command = cache(typer.main.get_command)
    drawing.IDLE_SECONDS = 600
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as for a command, whose libraries load after this


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Streamlit's `AppTest` leaves its script as `__main__`, which a spawned process would run."""
    sys.modules["__main__"] = MAIN_MODULE


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data is not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty MONITOR_HOME, and none of the developer's own settings."""
    for name in [name for name in os.environ if name.startswith("MONITOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MONITOR_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MONITOR_SETTLE_SECONDS", "0")
    monkeypatch.setenv("MONITOR_WORKERS", "1")  # the tests themselves fill the cores
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def postgres_url():
    """A new, empty database on the test server."""
    if not POSTGRES_URL:
        (pytest.fail if POSTGRES_REQUIRED else pytest.skip)("MONITOR_TEST_POSTGRES_URL is not set")
    server = sa.make_url(POSTGRES_URL).set(drivername="postgresql+psycopg")
    engine = sa.create_engine(server, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    name = f"test_{uuid.uuid4().hex}"
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    yield server.set(database=name).render_as_string(hide_password=False)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def each_database(request, home, monkeypatch):
    """Runs a test on both. Name it before `settings`, `database` or `monitor`."""
    if request.param == "postgresql":
        monkeypatch.setenv("MONITOR_DATABASE_URL", request.getfixturevalue("postgres_url"))
    return request.param


@pytest.fixture
def settings(home):
    from monitor.settings import load_settings

    return load_settings()


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory):
    """Migrated once, since a copy is much quicker."""
    from monitor.store.database import SQLITE_FILE, Database

    file = tmp_path_factory.mktemp("empty") / SQLITE_FILE
    with Database(sa.URL.create("sqlite", database=str(file))) as database:
        database.migrate()
    return file


@pytest.fixture
def database(settings, empty_sqlite):
    from monitor.store.database import open_database

    if settings.database_url is None and not (settings.home / empty_sqlite.name).exists():
        shutil.copy(empty_sqlite, settings.home)
    with open_database(settings) as opened:
        yield opened


@pytest.fixture
def monitor(home, capfd, monkeypatch, empty_sqlite):
    """Runs the command line in this process, and fails unless it exits as expected."""
    from monitor.cli.main import main
    from monitor.store.database import Database

    def migrate_by_copying(database, migrate=Database.migrate):
        if database.is_sqlite and not (file := Path(database.url.database)).stat().st_size:
            file.write_bytes(empty_sqlite.read_bytes())
        migrate(database)

    monkeypatch.setattr(Database, "migrate", migrate_by_copying)

    def run(*arguments, exits=0):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["monitor", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        assert ended.value.code == exits, err
        return subprocess.CompletedProcess(arguments, exits, out, err)

    return run
