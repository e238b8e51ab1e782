"""Chooses inputs and uploads them, and unpacks outputs."""

from __future__ import annotations

import glob
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ._http import Connection, Request
from .errors import Error, Refused

# The files on this host, by their paths in the part's folder.
Selection = dict[PurePosixPath, Path]


def _walk(
    source: Path, name: PurePosixPath, root: Path, above: tuple[Path, ...] = ()
) -> Iterator[tuple[PurePosixPath, Path]]:
    real = Path(os.path.realpath(source))
    if not real.is_relative_to(root) or not real.exists() or real in above:
        raise Refused(
            f"the link {source} leads out of the folder, or nowhere, or in a circle;"
            " send what it names with {from: PATH, to: NAME}"
        )
    if real.is_dir() or real.is_file():
        yield name, real
    for child in sorted(real.iterdir()) if real.is_dir() else ():
        yield from _walk(child, name / child.name, root, (*above, real))


def select(folder: Path, pattern: str) -> Selection:
    """What a path or a pattern names below the folder, and all that is in any folder among that."""
    root = folder.resolve()
    exact = os.path.lexists(root / pattern)
    matches = (
        [root / pattern]
        if exact
        else map(Path, glob.glob(f"{glob.escape(str(root))}/{pattern}", recursive=True))
    )
    selection = {
        name: source
        for match in matches
        for name, source in _walk(match, PurePosixPath(match.relative_to(root)), root)
    }
    if not selection:
        raise Refused(f"input {pattern!r}: there is no such file in {root}")
    return selection


def select_moved(source: Path, to: str) -> Selection:
    if not source.is_file() and not source.is_dir():
        raise Refused(f"input {to!r}: there is no file or folder {source}")
    return dict(_walk(source, PurePosixPath(to), source.resolve()))


def _write_archive(selection: Selection, into: IO[bytes]) -> None:
    with tarfile.open(fileobj=into, mode="w", format=tarfile.GNU_FORMAT, dereference=True) as archive:
        for name, source in selection.items():
            try:
                archive.add(source, str(name), recursive=False)
            except PermissionError as error:
                raise Refused(f"you may not read the input {source}") from error


def upload_all(connection: Connection, selections: Sequence[Selection]) -> Iterator[Any]:
    """Yields the broker's answer for each."""
    quota = connection.json(Request("GET", "files"))["quota"] if selections else 0
    for selection in selections:
        size = sum(source.stat().st_size for source in selection.values() if source.is_file())
        if size > quota:
            raise Refused(
                f"the input {min(selection)} has {size} bytes, and your quota on the broker is {quota}", 413
            )
        with tempfile.TemporaryFile() as archive:
            _write_archive(selection, archive)
            # The broker stores the files before it answers, which takes a while for large ones.
            yield connection.json(
                Request("POST", "files", {}, archive, {"Content-Type": "application/x-tar"}, silence=900)
            )


def unpack(source: IO[bytes], folder: Path) -> list[Path]:
    """Writes an archive's files below the folder and nowhere else, and returns them."""
    root = folder.resolve()

    def require_inside(path: Path) -> None:
        if not Path(os.path.realpath(path)).is_relative_to(root):
            raise Error(f"an output would lead out of {folder}, at {path}")

    written = []
    with tarfile.open(fileobj=source, mode="r|") as archive:
        for member in archive:
            path = folder / member.name
            require_inside(path.parent)
            if member.isdir():
                require_inside(path)
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if member.issym():
                require_inside(path.parent / member.linkname)
                path.unlink(missing_ok=True)
                path.symlink_to(member.linkname)
            elif member.isfile() and (content := archive.extractfile(member)):
                _replace(path, content, member.mode & 0o777)
                written.append(path)
    return written


def _replace(path: Path, content: IO[bytes], mode: int) -> None:
    """A download that is cut leaves the earlier file as it was."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".tutti-") as staging:
        partial = Path(staging, "file")
        with partial.open("wb") as file:
            shutil.copyfileobj(content, file)
        partial.chmod(mode)
        partial.replace(path)
