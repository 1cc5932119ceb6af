"""Which software is running, as each run records it, and where its folders are."""

import platform
import re
import subprocess
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Literal

PACKAGE = "systemic-risk-monitor"
NUMERICAL_LIBRARIES = ("numpy", "scipy", "pandas", "numba")

_FOLDER = Path(__file__).parents[1]
# `tokenize` would add a tenth of a second to every refresh. A test holds this to `ast`.
# Its three cases are a docstring, any other string, and a comment.
_SOURCE = re.compile(
    r"""
      (?: \A | (?<=:) (?:[ ]*\#[^\n]*)? \n[ ]* ) \"{3} (?:[^"\\]+|\\.|"(?!""))*+ \"{3}
    | (?P<kept> \"{3} (?:[^"\\]+|\\.|"(?!""))*+ \"{3}
              | " (?:[^"\\]+|\\.)*+ " | ' (?:[^'\\]+|\\.)*+ ' )
    | \#[^\n]*
    """,
    re.VERBOSE | re.DOTALL,
)


@cache
def versions() -> dict[str, str]:
    """The monitor's version and commit, and those of Python and the numerical libraries."""
    from importlib.metadata import version

    ours = {"monitor": version(PACKAGE), "commit": commit(), "python": platform.python_version()}
    return ours | {name: version(name) for name in NUMERICAL_LIBRARIES}


def source_digest(paths: Iterable[Path]) -> str:
    """A short name for what some source files do. Comments and docstrings do not count."""
    sources = map(_code_in, sorted(paths, key=Path.as_posix))
    return sha256(b"".join(sources)).hexdigest()[:12]


@cache  # the analyses share many files
def _code_in(path: Path) -> bytes:
    return without_prose(path.read_text(encoding="utf-8")).encode()


def without_prose(source: str) -> str:
    """Python source less its comments, docstrings and empty lines."""
    lines = _SOURCE.sub(r"\g<kept>", source).splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines if line.strip())


def commit() -> str:
    """The running commit, as the build left it or a checkout says. Empty if it is unknown."""
    if (written := _FOLDER / "COMMIT").exists():
        return written.read_text(encoding="ascii")
    ask = ["git", f"--git-dir={_FOLDER.parent / '.git'}", "rev-parse", "HEAD"]
    try:
        return subprocess.run(ask, capture_output=True, text=True, check=False).stdout.strip()
    except FileNotFoundError:
        return ""


def shipped(name: Literal["jobs", "migrations", "ui"]) -> Path:
    """The folder inside an installed package, or beside the package in a checkout."""
    inside = _FOLDER / name
    return inside if inside.is_dir() else _FOLDER.parent / name
