"""Write output files so that a failure never damages what is already there."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raise ValueError unless `path` can be written and is none of `inputs`. Leaves nothing behind."""
    target = Path(os.path.realpath(path))
    if os.path.isdir(target):
        raise ValueError(f"cannot write {path}: it is a folder")
    if os.path.exists(target):
        for source in inputs:
            if os.path.exists(source) and target.samefile(source):
                raise ValueError(f"cannot write {path}: that would overwrite the input {source}")
        if not os.access(path, os.W_OK):
            raise ValueError(f"cannot write {path}: the file is read-only")
    if _is_stream(path):
        return
    probe = _beside(target)
    try:
        probe.touch(exist_ok=False)
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None
    probe.unlink()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` only if the block succeeds.

    A link is followed and an existing file keeps its permissions. A pipe or device is written directly.
    An OSError in writing names `path`.
    """
    check_writable(path)
    target = Path(os.path.realpath(path))
    temporary = None if _is_stream(path) else _beside(target)
    try:
        if temporary is None:
            yield Path(path)
            return
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.errno is None or str(error.filename) not in ("None", str(temporary)):
            raise
        raise OSError(error.errno, f"cannot write: {error.strerror}", os.fspath(path)) from None
    finally:
        if temporary is not None:
            with suppress(OSError):
                temporary.unlink()


def write_atomic(path: PathLike, text: str) -> None:
    """Replace the file at `path` with `text` as UTF-8, entirely or not at all."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def _is_stream(path: PathLike) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _beside(target: Path) -> Path:
    # The name ends as the target's does, so that writers that go by extension choose the same format.
    return target.with_name(f".{uuid.uuid4().hex[:12]}-{target.name[-40:]}")
