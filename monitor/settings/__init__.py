"""Settings, from `MONITOR_*` variables and then `monitor.toml` in `MONITOR_HOME`."""

import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, create_model
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from monitor.analyses import registry
from monitor.analyses.contract import AnalysisSettings
from monitor.core.models import Frozen, overlaid
from monitor.errors import SettingsError
from monitor.filings.settings import FilingsSettings
from monitor.settings.alerts import AlertSettings
from monitor.settings.service import PageSettings, ServiceSettings
from monitor.sources.options import ReadOptions

M = TypeVar("M", bound=Frozen)

FILINGS = "filings"
FILE_NAME = "monitor.toml"


def default_home() -> Path:
    chosen = os.environ.get("MONITOR_HOME")
    return (
        Path(chosen).expanduser().absolute() if chosen else user_data_path("systemic-risk-monitor")
    )


class Settings(BaseSettings, AlertSettings, PageSettings, ServiceSettings):
    model_config = SettingsConfigDict(
        env_prefix="MONITOR_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    home: Path = Field(description="Holds monitor.toml, the inbox, the cache and the SQLite file.")
    database_url: SecretStr | None = Field(
        default=None, description="A PostgreSQL URL. Without one, SQLite in the home folder."
    )
    files: dict[str, ReadOptions] = Field(
        default={}, description="How to read an inbox folder or file, by its path in the inbox."
    )
    settle_seconds: float = Field(
        default=1.0, ge=0, description="How long a file must stand unchanged before it is read."
    )
    workers: int | None = Field(
        default=None, ge=1, description="Local processes for long work. Default: one a core."
    )
    dask_scheduler: str | None = Field(
        default=None, description="The address of a Dask cluster to use instead of local cores."
    )
    simulated: bool = Field(default=False, description="Label all that is shown as simulated.")

    @property
    def inbox(self) -> Path:
        return self.home / "inbox"

    @property
    def cache(self) -> Path:
        return self.home / "cache"

    def of_analysis(self, name: str, dataset: str | None = None) -> AnalysisSettings:
        """The defaults, overlaid by each of its sections and then by that one's dataset."""
        sections = {}
        for title in sections_of(name):
            section = dict(getattr(self, title, {}))
            particular = section.pop("datasets", {}).get(dataset, {})
            sections[title] = section, particular
        return _overlay_sections(name, json.dumps(sections, default=str))

    def datasets_named(self, name: str) -> dict[str, str]:
        """The datasets that have settings of their own for an analysis, each with its section."""
        return {
            dataset: title
            for title in sections_of(name)
            for dataset in getattr(self, title, {}).get("datasets", {})
        }

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(home: Path | None = None) -> Settings:
    home = home or default_home()
    path = home / FILE_NAME
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        written["home"] = home
        settings = _with_analysis_sections()(**written)
    except ValidationError as error:
        raise SettingsError(f"{path} or a MONITOR_ variable: {explain_faults(error)}") from None
    except ValueError as error:
        raise SettingsError(f"{path} or a MONITOR_ variable: {error}") from None
    return settings.model_copy(update={"home": home})


def sections_of(name: str) -> tuple[str, ...]:
    """Those that an analysis reads. Every analysis of balance sheets reads `[filings]` first."""
    return (
        (FILINGS, name)
        if issubclass(registry.analysis(name).settings, FilingsSettings)
        else (name,)
    )


@lru_cache
def _overlay_sections(name: str, sections: str) -> AnalysisSettings:
    """An analysis's settings from the JSON of its sections, each with its dataset's own."""
    chosen = registry.analysis(name).settings().model_dump(mode="json")
    for title, (section, particular) in json.loads(sections).items():
        if title == FILINGS:
            _validate_section(FilingsSettings, title, overlaid(section, particular))
        chosen = overlaid(overlaid(chosen, section), particular)
    return analysis_settings(name, chosen)


def analysis_settings(name: str, chosen: Mapping[str, Any]) -> AnalysisSettings:
    settings: AnalysisSettings = _validate_section(registry.analysis(name).settings, name, chosen)
    return settings


def _validate_section(model: type[M], section: str, chosen: Mapping[str, Any]) -> M:
    try:
        return model.model_validate(chosen)
    except ValidationError as error:
        raise SettingsError(f"The settings under [{section}]: {explain_faults(error)}") from None


def recorded_settings(name: str, recorded: Mapping[str, Any]) -> AnalysisSettings:
    """A stored run's settings. One that this version no longer takes falls back to its default.

    A renamed setting keeps its value if its field has the old name among its `AliasChoices`.
    """
    return _recorded_settings(name, json.dumps(recorded))


@lru_cache
def _recorded_settings(name: str, written: str) -> AnalysisSettings:
    kept = json.loads(written)
    while True:
        try:
            settings: AnalysisSettings = registry.analysis(name).settings.model_validate(kept)
        except ValidationError as error:
            if not _drop_setting(kept, error.errors()[0]["loc"]):
                return analysis_settings(name, {})
        else:
            return settings


def _drop_setting(table: Any, place: Sequence[int | str]) -> bool:
    """Remove the innermost setting on the way to a place, if there is one."""
    if not place or not isinstance(table, dict) or place[0] not in table:
        return False
    if not _drop_setting(table[place[0]], place[1:]):
        del table[place[0]]
    return True


def explain_faults(error: ValidationError) -> str:
    """Each fault by its setting's name, without the value, which may be a secret."""
    faults = []
    for fault in error.errors():
        cause = str(fault["ctx"]["error"]) if fault["type"] == "value_error" else fault["msg"]
        if fault["type"] == "extra_forbidden":
            cause = "no such setting"
        faults.append(f"{'.'.join(map(str, fault['loc']))}: {cause}" if fault["loc"] else cause)
    return "; ".join(faults)


@cache
def _with_analysis_sections() -> type[Settings]:
    sections: dict[str, Any] = {name: (dict[str, Any], {}) for name in (FILINGS, *registry.NAMES)}
    return create_model("Settings", __base__=Settings, **sections)
