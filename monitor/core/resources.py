"""The folders that are loaded by path and never imported."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parents[1]


def shipped(name: Literal["jobs", "migrations", "ui"]) -> Path:
    """The folder inside an installed package, or beside the package in a checkout."""
    inside = _PACKAGE / name
    return inside if inside.is_dir() else _PACKAGE.parent / name
