"""Write a file so that it is either wholly new or wholly as it was."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flockcast.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path to write to. It takes the place of `path` only if the body succeeds.

    A file that is replaced keeps its mode. A symbolic link stays, and its file is replaced.
    """
    target = Path(os.path.realpath(path))
    # Writers go by the suffix, so it is that of the name given and not of a link's file.
    draft = target.parent / f".{uuid.uuid4().hex[:8]}.{Path(path).name}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = _mode(target)
        try:
            if mode is not None:
                draft.touch(0o600)  # the draft of a private file must not be open to others
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if mode is not None:
                draft.chmod(mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose a path that can be written."
        ) from error


def _mode(target: Path) -> int | None:
    """The permissions of the file to be replaced, or None if there is none yet."""
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):  # a rename would put a file in the place of a pipe or a device
        raise OSError("it is not a regular file")
    return stat.S_IMODE(mode)
