"""The `tenfold` command that tenfold-client installs, and `python -m tenfold`.

Both distributions install a script of that name, so this one passes on to the full package's
command wherever that is installed too.
"""

import sys
from importlib import import_module
from importlib.util import find_spec

from tenfold.errors import TenfoldError
from tenfold.terminal import printable

_USAGE = """\
Usage: tenfold agent STUDY [OPTIONS] -- COMMAND [ARGUMENT]...

See `tenfold agent --help`. Every other command needs the full Tenfold package, and only
tenfold-client is installed. Run `pip install .` at the top of a clone, with Python 3.11 or later.
"""


def main() -> None:
    """Run the command. A failure is a message and exit status 1, with no traceback."""
    if find_spec("tenfold_app"):
        import_module("tenfold_app.cli").main()
        return
    command = sys.argv[1] if sys.argv[1:] else None
    if command == "--version":
        from importlib.metadata import version

        sys.stdout.write(f"{version('tenfold-client')}\n")
    elif command in ("-h", "--help"):
        sys.stdout.write(_USAGE)
    elif command != "agent":
        sys.stderr.write(_USAGE)
        sys.exit(2)
    else:
        from tenfold.agent import cli

        try:
            sys.exit(cli.main(sys.argv[2:]))
        except (TenfoldError, OSError) as error:
            sys.exit(f"Error: {printable(str(error))}")
        except KeyboardInterrupt:
            sys.exit(130)


if __name__ == "__main__":
    main()
