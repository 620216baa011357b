"""What may stand in a name, and in text that is stored."""

import re

from trueup.model.errors import InputError


def check_text(what: str, text: str) -> None:
    if not text.replace("\n", "").replace("\t", "").isprintable():
        raise InputError(f"{what} must be printable text")


def check_name(what: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", name):
        raise InputError(
            f"{name[:80]!r} cannot be {what}. Use up to 63 letters, digits, '-', '_' and '.', "
            "and start with a letter or a digit."
        )
