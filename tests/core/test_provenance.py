import ast
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

import monitor.analyses
from monitor.core.software import _code_in, without_prose
from monitor.engine import planning
from monitor.store.schema import runs
from tests.core.helpers import exported, listed, loan_book, write_book

PACKAGE = Path(monitor.analyses.__file__).parents[1]


def meaning(source):
    """The syntax tree, by Python's own parser, with no docstrings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return ast.dump(tree)


def test_only_comments_and_docstrings_are_left_out_of_the_code_version():
    tricky = 'def f():  # it\'s\n    """A "#" b."""\n    return "#1", \'"\', """\n# c"""  # "\n'
    assert without_prose(tricky) == 'def f():\n    return "#1", \'"\', """\n# c"""\n'
    for path in (PACKAGE / "analyses/loans").glob("*.py"):
        source = path.read_text("utf-8")
        assert meaning(without_prose(source)) == meaning(source), path


def test_the_code_version_follows_the_code_and_not_its_comments(tmp_path, monkeypatch):
    copy = shutil.copytree(PACKAGE, tmp_path / "monitor", ignore=shutil.ignore_patterns("__pyc*"))
    monkeypatch.setattr(monitor.analyses, "__file__", str(copy / "analyses/__init__.py"))

    def after_adding(file, text):
        with (copy / file).open("a") as source:
            source.write(text)
        _code_in.cache_clear()
        return {
            name: planning.code_version.__wrapped__(name)
            for name in ("loans", "markets", "herding")
        }

    first = after_adding("analyses/loans/run.py", "")
    assert after_adding("analyses/loans/run.py", "\n# A comment.\n") == first
    assert after_adding("page/frame.py", "WIDTH = 1\n") == first
    second = after_adding("analyses/loans/run.py", "LIMIT = 1\n")
    assert second["loans"] != first["loans"] and second["markets"] == first["markets"]
    third = after_adding("filings/breaks.py", "LIMIT = 1\n")
    assert third["herding"] != second["herding"] and third["markets"] == first["markets"]
    assert after_adding("core/periods.py", "LIMIT = 1\n")["markets"] != first["markets"]


@pytest.fixture
def run(monitor, home):
    write_book(home, loan_book([2019]))
    monitor("refresh")
    return listed(monitor, "runs")[0]


def test_a_run_says_what_made_it(run):
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=PACKAGE, capture_output=True, text=True)
    assert run["software"]["commit"] == head.stdout.strip()
    assert run["software"]["monitor"] == version("systemic-risk-monitor")
    assert run["software"]["numpy"] == version("numpy")


def test_a_run_with_a_setting_that_is_gone_is_read_and_reproduced(database, monitor, run):
    published = exported(monitor)
    earlier = {"monitor": "0.0.9", "commit": "abc1234"}
    with database.writing() as connection:
        settings = run["settings"] | {"former_name": 3}
        connection.execute(runs.update().values(settings=settings, software=earlier))
    assert exported(monitor) == published
    assert "reproduces" in monitor("reproduce", 1).stdout
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE indicator_values SET value = 0.5")
    said = monitor("reproduce", 1, exits=1).stdout
    assert "install release 0.0.9 (commit abc1234)" in said and "former_name" in said
