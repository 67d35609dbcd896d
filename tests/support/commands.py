"""The `tenfold` command run in this process, which spares each test the imports."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from tenfold_app.cli import main


class Printed(NamedTuple):
    out: str
    err: str


class Terminal(io.StringIO):
    """Standard input on which a person types this text."""

    def isatty(self):
        return True


def tenfold(*arguments, code=0, stdin=None):
    """Asserts the exit code, and gives what was printed."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "argv", ["tenfold", *map(str, arguments)])
        patch.setattr(sys, "stdin", stdin or io.StringIO())
        with pytest.raises(SystemExit) as exited:
            main()
    printed = Printed(*(stream.buffer.getvalue().decode() for stream in (out, err)))
    assert (exited.value.code or 0) == code, printed
    return printed
