"""The options that several commands share, and what they amount to."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from trueup.provider.connection import Access
    from trueup.store.database import Database
    from trueup.store.default import DefaultDatabase

Command = Callable[..., None]

file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def _all(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda c, d: d(c), reversed(decorators), command)


consent_options = _all(
    click.option("--allow-data-loss", is_flag=True, help="Consent to every loss in the plan."),
    click.option(
        "--allow-loss-of",
        multiple=True,
        metavar="ADDRESS",
        help="Consent to this loss. `*` matches any text.",
    ),
)


@dataclass(frozen=True)
class Vars:
    assignments: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    def values(self) -> dict[str, Any]:
        from trueup.files import variables

        return variables.given(self.assignments, self.files)


def var_options(command: Command) -> Command:
    """`--var` and `--var-file`, passed on as `given: Vars`."""

    @click.option(
        "--var",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set a var. A value in [...] or {...} is read as YAML.",
    )
    @click.option(
        "--var-file", multiple=True, type=click.Path(path_type=Path), help="Set vars from a file."
    )
    @functools.wraps(command)
    def wrapper(var: tuple[str, ...], var_file: tuple[Path, ...], **others: Any) -> None:
        command(given=Vars(var, var_file), **others)

    return wrapper


@dataclass(frozen=True)
class Setting:
    """Which clouds and which database a command works with."""

    sandbox: bool = False
    db: str | None = None
    verbose: bool = False
    run_hooks: bool = False

    def access(self) -> "Access":
        """Starts the sandbox, if that is wanted and not up."""
        from trueup.provider.connection import Access

        folder = self._sandbox().dir if self.sandbox else None
        return Access(
            folder, _trace if self.verbose else None, _prepare_sandbox, run_hooks=self.run_hooks
        )

    def database(self, beside: Path) -> "Database":
        from trueup.store.database import Database
        from trueup.store.default import DefaultDatabase

        if self.db:
            return Database(self.db)
        if self.sandbox:
            return Database(self._sandbox().ledger_url)
        return DefaultDatabase(beside).open()

    def database_to_read(self, beside: Path) -> "Database | DefaultDatabase":
        from trueup.store.default import DefaultDatabase

        return self.database(beside) if self.db or self.sandbox else DefaultDatabase(beside)

    @staticmethod
    def _sandbox() -> Any:
        from trueup.sandbox import ensure_up

        return ensure_up()


def setting_options(command: Command) -> Command:
    """`--sandbox`, `--db` and `-v`, passed on as `setting: Setting`."""

    @click.option("--sandbox", is_flag=True, help="Use the sandbox in place of every cloud.")
    @click.option(
        "--db",
        metavar="URL",
        envvar="TRUEUP_DB",
        show_envvar=True,
        help="The database. By default, SQLite in .trueup/ beside the file.",
    )
    @click.option("--verbose", "-v", is_flag=True, help="Show each API call.")
    @functools.wraps(command)
    def wrapper(sandbox: bool, db: str | None, verbose: bool, **others: Any) -> None:
        source = click.get_current_context().get_parameter_source("db")
        if sandbox and source is click.core.ParameterSource.ENVIRONMENT:
            db = None  # TRUEUP_DB is the team's real database; only --db overrules the sandbox's
        command(setting=Setting(sandbox, db, verbose), **others)

    return wrapper


def _prepare_sandbox(*needs: str) -> None:
    from trueup.sandbox import ensure_up_for

    ensure_up_for(*needs)


def _trace(line: str) -> None:
    # Through sys.stderr as it is now, which a live display replaces in order to draw below it.
    sys.stderr.write(f"{line}\n")
