"""Publishers' layouts: each TOML file here is one entry of `[files]`, as a user would write it."""

import tomllib
from functools import cache

from monitor.kinds import Kind
from monitor.sources.cells.header import Header
from monitor.sources.options import PRESETS, ReadOptions


@cache
def presets_of(kind: Kind) -> dict[str, ReadOptions]:
    """The presets for one kind of file, by name."""
    texts = {name: path.read_text("utf-8") for name, path in PRESETS.items()}
    return {
        name: ReadOptions(preset=name, **tomllib.loads(text)["files"][f"{kind}/{name}"])
        for name, text in texts.items()
        if f'[files."{kind}/{name}"]' in text
    }


def with_preset(header: Header, kind: Kind) -> Header:
    """The header under the preset that its options name, or else the one whose columns it has.

    The user's own options prevail, and a file whose amounts they find themselves takes no preset.
    """
    options, presets = header.options, presets_of(kind)
    fitting = (preset for preset in presets.values() if header.has(*preset.needs))
    if not (preset := presets[options.preset] if options.preset else next(fitting, None)):
        return header
    amount = "amount" if kind is Kind.LOANS else "total_assets"
    if not options.preset and (amount in options.accounts or header.has(amount)):
        return header
    settings = {name: getattr(preset, name) for name in preset.model_fields_set}
    for name in settings.keys() & options.model_dump(exclude_defaults=True):
        usual, given = settings[name], getattr(options, name)
        added = isinstance(usual, tuple) and usual + given
        settings[name] = usual | given if isinstance(usual, dict) else added or given
    return header.with_options(**settings)
