"""`trueup graph`."""

from pathlib import Path

import click

from trueup.cli import options, terminal
from trueup.cli.options import Setting, Vars
from trueup.cli.stack import opened
from trueup.cli.validate import read
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import plan_offline
from trueup.model.errors import InputError
from trueup.provider.connection import installed
from trueup.views.graph.dot import dot
from trueup.views.graph.drawing import drawing
from trueup.views.graph.mermaid import mermaid
from trueup.views.graph.svg import svg

FORMATS = {"svg": svg, "mermaid": mermaid, "dot": dot}
_SUFFIXES = {".svg": "svg", ".mmd": "mermaid", ".mermaid": "mermaid", ".dot": "dot", ".gv": "dot"}


@click.command()
@options.file_argument
@click.option(
    "--format", type=click.Choice([*FORMATS]), help="By default, the suffix of --out, else svg."
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to write.")
@click.option("--offline", is_flag=True, help="Draw the file alone: ask no cloud, colour nothing.")
@options.var_options
@options.setting_options
def graph(
    file: Path, format: str | None, out: Path | None, offline: bool, given: Vars, setting: Setting
) -> None:
    """Draw the topology of the stack in FILE, coloured by what apply would change."""
    format = format or (_SUFFIXES.get(out.suffix.lower()) if out else "svg")
    if format is None:
        raise InputError(f"--out: {out} ends in none of {', '.join(_SUFFIXES)}. Give a --format.")
    if out and out.resolve() == file.resolve():
        raise InputError(f"--out: {out} is the stack file, so it is not overwritten")
    expanded = ExpandedStack(read(file, given), installed())
    if offline:
        plan = plan_offline(expanded)
    else:
        with opened(expanded, file, setting, writing=False) as run:
            plan = run.plan()
    for refusal in plan.refusals:
        terminal.remark(f"note: apply would refuse: {refusal}")
    content = FORMATS[format](drawing(plan, coloured=not offline)).encode()
    if out is None:
        click.echo(content, nl=False)
        return
    try:
        out.write_bytes(content)
    except OSError as error:
        raise InputError(f"--out: cannot write {out}: {error.strerror}") from None
