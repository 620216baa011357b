"""Renders a host's configuration files, and compares them with what it has."""

import traceback
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from trueup.files.text import read_text
from trueup.model.errors import Position, Problem, RefusedError
from trueup.upgrade import ini
from trueup.upgrade.fleet.model import Application, ApplicationHost
from trueup.upgrade.fleet.profile import System
from trueup.upgrade.masking import mask, secrets_in


@dataclass(frozen=True)
class FileChange:
    path: str
    before: str | None = field(repr=False)
    after: str = field(repr=False)

    def dropped(self, allowed: Collection[str] = ()) -> list[str]:
        """The settings that only the old text has, as `section.name`."""
        gone = _settings(self.before or "") - _settings(self.after)
        return sorted(s for s in gone if not any(fnmatchcase(s, glob) for glob in allowed))

    def diff(self, secrets: Collection[str]) -> Iterator[str]:
        """Compared as they are but shown masked, so that a changed secret shows as a change."""
        texts = [text.removesuffix("\n") for text in (self.before or "", self.after)]
        old, new = (text.split("\n") if text else [] for text in texts)
        old_shown, new_shown = (mask(text, secrets).split("\n") for text in texts)
        for hunk in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(2):
            yield f"@@ line {hunk[0][1] + 1} @@"
            for action, i, j, k, m in hunk:
                if action == "equal":
                    yield from (f" {line}" for line in old_shown[i:j])
                else:
                    yield from (f"-{line}" for line in old_shown[i:j])
                    yield from (f"+{line}" for line in new_shown[k:m])


def _settings(text: str) -> set[str]:
    return {name for _, name, _ in ini.settings(text)}


def path_of(application: Application, file: str) -> str:
    return str(PurePosixPath(application.profile.config_dir, file))


def settings_of(application: Application, member: ApplicationHost) -> dict[str, Any]:
    return _merged(application.spec.settings, member.spec.settings)


def secrets_of(application: Application, member: ApplicationHost) -> set[str]:
    return set(secrets_in(settings_of(application, member)))


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    both = [k for k in own if isinstance(own[k], dict) and isinstance(base.get(k), dict)]
    return base | own | {key: _merged(base[key], own[key]) for key in both}


def render(application: Application, member: ApplicationHost, system: System) -> dict[str, str]:
    """The text of each file that has a template, by its path on the host."""
    if application.templates is None:
        return {}
    folder = application.templates / str(application.spec.release)
    host = {
        "name": member.name,
        "roles": list(member.roles),
        "features": application.features(member),
        "zone": member.spec.zone,
        "agent_host": member.spec.agent_host or member.name,
    }
    context = {
        "host": host,
        "settings": settings_of(application, member),
        "release": application.spec.release,
        "backend": application.backend,
    }
    rendered, problems = {}, []
    for file in application.contents(member, system).configuration:
        names = [
            f"{role}{name}.j2"
            for role in (*(f"{role}/" for role in member.roles), "")
            for name in (file.lstrip("/"), PurePosixPath(file).name)
        ]
        if name := next((name for name in names if (folder / name).is_file()), None):
            try:
                template = _environment(folder).get_template(name)
                rendered[path_of(application, file)] = template.render(context)
            except Exception as error:  # a template can raise whatever its expressions can
                message = mask(str(error), secrets_of(application, member))
                where = _position(error, folder / name)
                problems.append(Problem(f"does not render: {message}", where, member.name))
    if problems:
        raise RefusedError(*problems)
    return rendered


@cache
def _environment(folder: Path) -> jinja2.Environment:
    def source(name: str) -> tuple[str, str, None] | None:
        file = folder / name
        return (read_text(file), str(file), None) if file.is_file() else None

    return SandboxedEnvironment(
        loader=jinja2.FunctionLoader(source),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        cache_size=0,
    )


def _position(error: Exception, template: Path) -> Position:
    """Jinja makes a template's lines show up in the traceback."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith(".j2")]
    return (
        Position(frames[-1].filename, frames[-1].lineno or 1) if frames else Position(str(template))
    )
