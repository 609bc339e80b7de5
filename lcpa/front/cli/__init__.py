"""The `lcpa` command. Each subcommand's module is imported only when it runs, so that --help is instant."""

from __future__ import annotations

import importlib
import io
import os
import sys
from collections.abc import Sequence

from lcpa.front.cli.arguments import build_parser
from lcpa.front.cli.console import Exit, complain, with_flags


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Arrow's own allocator reserves a gigabyte, which counts against a limit on address space.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    args = build_parser().parse_args((sys.argv[1:] if argv is None else argv) or ["--help"])
    try:
        status = importlib.import_module(f"lcpa.front.cli.{args.command}").run(args)
        sys.stdout.flush()
        return int(status)
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`. Python would fail again flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.BROKEN_PIPE
    except KeyboardInterrupt:
        complain("interrupted")
        return Exit.INTERRUPTED
    except (ValueError, OSError, MemoryError, RuntimeError) as error:
        complain(f"error: {_describe(error)}")
        return Exit.BAD_INPUT


def _describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; use fewer rows, columns or --bins"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return with_flags(str(error))
