"""The `noisyzoo` command. Each command imports torch only once it runs, so that `--help` is quick."""

import errno
import io
import os
import shlex
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from noisyzoo.cli import compare, evaluate, export, fit, listing, predict, publish, train
from noisyzoo.core.errors import Interrupted, NoisyzooError
from noisyzoo.core.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@contextmanager
def _resumable() -> Iterator[None]:
    """Every stage keeps its work, so Ctrl-C anywhere is a stop that can be continued."""
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted(signal.SIGINT) from None


for command in (train.train, compare.compare, fit.fit):
    app.command()(_resumable()(command))
app.command("evaluate")(evaluate.evaluate)
app.command("predict")(predict.predict)
app.command("export")(export.export)
app.command("publish")(publish.publish)
app.command("list")(listing.list_names)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"noisyzoo {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Train image classifiers on partly wrong labels."""


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"  # type: ignore[assignment]
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives pipes and files a code page, which lacks most letters. Our tables are read as UTF-8.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="noisyzoo")
    except Interrupted as stop:
        _exit(f"Stopped, and the state is saved. Continue with:\n  {_resuming(arguments)}", 128 + stop.signal_number)
    except NoisyzooError as error:
        _exit(f"Error: {error}")
    except OSError as error:
        message = f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}"
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and arguments[0] in ("train", "fit", "compare"):
            message += f"\nOnce there is room, continue with:\n  {_resuming(arguments)}"
        _exit(message)


def _resuming(arguments: list[str]) -> str:
    arguments = arguments + ["--resume"] * (arguments[0] != "compare" and "--resume" not in arguments)
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    if (processes := os.environ.get("LOCAL_WORLD_SIZE")) is None:
        return join(["noisyzoo", *arguments])
    launcher = f"--nproc-per-node {processes}" if processes == os.environ["WORLD_SIZE"] else "YOUR_OPTIONS"
    return f"torchrun {launcher} -m noisyzoo {join(arguments)}"


def _exit(message: str, status: int = 1) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
