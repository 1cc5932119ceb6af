"""The base of all settings."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Base of all settings: immutable, and a misspelt name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


def overlaid(base: Any, changes: Any) -> Any:
    """Settings with some changes. Tables are changed key by key, and all else is replaced."""
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: overlaid(base.get(key), value) for key, value in changes.items()}}
