"""Write words so that they can be pasted into this system's shell."""

import re
import shlex
import sys


def quote(argument: str) -> str:
    """For PowerShell on Windows, and for a POSIX shell elsewhere."""
    return quote_for_powershell(argument) if sys.platform == "win32" else shlex.quote(argument)


def quote_for_powershell(argument: str) -> str:
    if re.fullmatch(r"[\w:=./\\-]+", argument):
        return argument
    # PowerShell takes typographic single quotes for quotes too.
    return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", argument) + "'"
