"""`trueup completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {each.name: each for each in (BashComplete, ZshComplete, FishComplete)}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script with which a shell completes trueup's commands and options.

    \b
    bash: add `eval "$(trueup completion bash)"` to ~/.bashrc
    zsh:  add `eval "$(trueup completion zsh)"` to ~/.zshrc
    fish: add `trueup completion fish | source` to ~/.config/fish/config.fish
    """
    root = context.find_root().command
    click.echo(_SHELLS[shell](root, {}, "trueup", "_TRUEUP_COMPLETE").source())
