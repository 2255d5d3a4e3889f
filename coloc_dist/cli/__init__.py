"""The `coloc` command."""

import os
import sys

import typer

from coloc_dist.cli.commands import app
from coloc_dist.errors import ColocError
from coloc_dist.workers import ONE_THREAD


def main() -> None:
    """Whatever the user can mend is one line, without a traceback."""
    os.environ.update(ONE_THREAD)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="coloc", standalone_mode=False))
    except (ColocError, OSError) as error:
        _fail(str(error), 1)
    except typer.TyperException as error:
        _fail(f"{error.format_message().rstrip('.')}. See --help.", 2)


def _fail(message: str, status: int) -> None:
    print("error:", *message.split("\n"), file=sys.stderr)
    sys.exit(status)
