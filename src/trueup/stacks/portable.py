"""The paths in a saved plan, written so that they hold in another checkout too."""

import os
from pathlib import Path
from typing import Any

from trueup.model.errors import Position
from trueup.model.fields import LocalFile
from trueup.provider.connection import Providers


def relative(path: Path, start: Path) -> str:
    """The way from the folder `start` to a file. Links to folders are followed, as `..` does."""
    return os.path.relpath(path.parent.resolve() / path.name, start.resolve())


def portable(path: Path, folder: Path) -> str:
    """Relative to the stack's folder, unless it was given in full and lies outside the checkout."""
    inside = any(path.is_relative_to(root) for root in (folder, folder.resolve(), Path.cwd()))
    return relative(path, folder) if inside or not path.is_absolute() else str(path)


def detach(entry: dict[str, Any], place: Position, folder: Path, providers: Providers) -> None:
    """Rewrite the paths of a stored entry, which was written at `place`."""
    entry["position"] = place._replace(file=portable(Path(place.file), folder))
    declared = providers.kind(entry["block"], entry["kind"]).fields
    for name, value in entry["fields"].items():
        is_path = name in declared and declared[name].has(LocalFile) and isinstance(value, str)
        if is_path and Path(value).is_absolute() and portable(Path(value), folder) != value:
            entry["fields"][name] = relative(Path(value), Path(place.file).parent)


def attach(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The stored entry, as written in the checkout that has the stack in `folder`."""
    if not entry["position"]:
        return entry
    file, *within = entry["position"]
    return entry | {"position": [str(folder / file), *within]}
