"""Chooses inputs and uploads them, and unpacks outputs."""

from __future__ import annotations

import glob
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any, Union

from ._http import Connection, Request
from .errors import Error, Refused

# The files on this host, by their paths in the part's folder. A text is where a link to a folder leads.
Selection = dict[PurePosixPath, Union[Path, str]]


def _walk(source: Path, root: Path, name: PurePosixPath, is_named: bool = True) -> Selection:
    """As for the command, a link stays one if it leads to a folder and the job does not name it itself."""
    real = Path(os.path.realpath(source))
    if not real.is_relative_to(root) or not real.exists():
        raise Refused(
            f"the link {source} leads out of the folder, or nowhere;"
            " send what it names with {from: PATH, to: NAME}"
        )
    if not real.is_dir():
        return {name: real} if real.is_file() else {}
    if source.is_symlink() and not is_named:
        # Within a folder that is named through a link, the way from the real folder is the one that holds.
        way = os.path.relpath(real, source.parent.resolve())
        seen = Path(os.path.normpath(source.parent / way))
        holds = seen.is_relative_to(root) and Path(os.path.realpath(seen)) == real
        return {name: way if holds else os.path.relpath(real, source.parent)}
    selection: Selection = {name: real}
    for child in sorted(source.iterdir()):
        selection.update(_walk(child, root, name / child.name, is_named=False))
    return selection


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
        for name, source in _walk(match, root, PurePosixPath(match.relative_to(root))).items()
    }
    if not selection:
        raise Refused(f"input {pattern!r}: there is no such file in {root}")
    return selection


def select_moved(source: Path, to: str) -> Selection:
    if not source.is_file() and not source.is_dir():
        raise Refused(f"input {to!r}: there is no file or folder {source}")
    return _walk(source.resolve(), source.resolve(), PurePosixPath(to))


def _write_archive(selection: Selection, into: IO[bytes]) -> None:
    with tarfile.open(fileobj=into, mode="w", format=tarfile.GNU_FORMAT, dereference=True) as archive:
        for name, source in selection.items():
            if isinstance(source, str):
                link = tarfile.TarInfo(str(name))
                link.type, link.linkname = tarfile.SYMTYPE, source
                archive.addfile(link)
                continue
            try:
                archive.add(source, str(name), recursive=False)
            except PermissionError as error:
                raise Refused(f"you may not read the input {source}") from error


def upload_all(connection: Connection, selections: Sequence[Selection]) -> Iterator[Any]:
    """Yields the broker's answer for each."""
    quota = connection.json(Request("GET", "files"))["quota"] if selections else 0
    for selection in selections:
        size = sum(
            each.stat().st_size for each in selection.values() if isinstance(each, Path) and each.is_file()
        )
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
