"""What a file leaves open is asked about, with the block of settings that answers it."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from monitor.errors import InputError
from monitor.kinds import FOLDERS, Kind
from monitor.sources.options import ReadOptions

Choice = Mapping[str, Any]  # some settings of a file, as in `ReadOptions`

# The settings that `monitor load` has an option for.
OPTIONS = (
    *("columns", "only", "without", "add_up", "ignore", "date_origin", "date_order", "decimal"),
    *("encoding", "sheet", "frequency", "amounts_in", "quoted_as", "preset", "period"),
)
QUOTING = ("only", "without", "totals", "not_totals")  # Their values are cells of the file.


class UndeclaredError(InputError):
    """A file whose meaning a setting must give.

    Args:
        cause: What is open, and where in the file.
        choices: The settings that would each settle it, the likeliest first.
    """

    def __init__(self, cause: str, *choices: Choice) -> None:
        typed = [" ".join(_options(choice)) for choice in choices if {*choice} <= {*OPTIONS}]
        super().__init__(f"{cause}; give {' or '.join(typed)}" if typed else cause)
        self.choices = choices


def either(setting: str, *values: object) -> list[Choice]:
    """A choice for each value of one setting."""
    return [{setting: value} for value in values]


def _options(choice: Choice) -> Iterator[str]:
    for name, value in choice.items():
        option = f"--{name.replace('_', '-')}"
        if name == "columns":
            for ours, theirs in value.items():
                joined = theirs if isinstance(theirs, str) else "+".join(theirs)
                yield f"--column {ours}={shlex.quote(joined)}"
        elif name in QUOTING:
            yield from (f"{option} {shlex.quote(column)}=VALUE" for column in value)
        else:
            words = [value] if isinstance(value, str) else value
            yield from (f"{option} {shlex.quote(word)}" for word in words)


def entry_of(path: Path) -> str:
    """A file's key under `[files]`: its path in an inbox, or else its whole path."""
    parts = path.absolute().parts
    for start in reversed(range(len(parts) - 1)):
        folder = re.sub("[_ ]", "-", parts[start].lower())
        if folder == Kind.SERIES or (folder in FOLDERS and len(parts) - start > 2):
            return "/".join(parts[start:])
    return path.absolute().as_posix()


def folder_entry_of(path: Path) -> str:
    """The key of the folder that a file stands in."""
    return entry_of(path).rpartition("/")[0]


def proposal(error: UndeclaredError, entry: str, options: ReadOptions, confidential: bool) -> str:
    """The error's words, then the file's settings with the first choice, and the others after."""
    first, *others = (_mask_cells(choice) if confidential else choice for choice in error.choices)
    lines = [
        str(error),
        "Check these settings and put them in monitor.toml, in place of any entry of that name:",
        settings_block(entry, options.merged(first)),
    ]
    for other in others:
        settings = options.merged(other).model_dump(include={*other})
        lines += [f"# or instead: {key} = {_toml(value)}" for key, value in settings.items()]
    if first != error.choices[0]:
        lines.append("# --dry-run shows the value")
    return "\n".join(lines)


def settings_block(entry: str, options: ReadOptions) -> str:
    """A file's options as they stand in monitor.toml."""
    settings = options.model_dump(exclude_unset=True, exclude_none=True)
    lines = (f"{key} = {_toml(value)}" for key, value in settings.items() if value not in ({}, ()))
    return "\n".join([f"[files.{_toml(entry)}]", *lines])


def _mask_cells(choice: Choice) -> Choice:
    return {
        name: {column: ["VALUE"] for column in value} if name in QUOTING else value
        for name, value in choice.items()
    }


def _toml(value: object) -> str:
    """JSON writes text and numbers as TOML does, but not tables."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key) for key in value)
    pairs = (f"{key} = {_toml(entry)}" for key, entry in zip(keys, value.values(), strict=True))
    return f"{{ {', '.join(pairs)} }}"
