"""Sends a job's description, with the scripts and inputs that it names on this host."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Union

from . import _files
from ._http import Connection, Request, plain_value, with_relative_times
from .errors import Error, Refused

Description = Union[Mapping[str, Any], str, "os.PathLike[str]"]

_LARGEST_FILE = 1 << 20
_MAY_BE_EMPTY = ("label", "env", "arg", "output_files")


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise Refused(f"{path}: the file is larger than the limit of 1 MiB")
        return content.decode()
    except OSError as error:
        raise Refused(f"{path}: cannot read it: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Refused(f"{path}: byte {error.start} is not UTF-8; save the file in that encoding") from error


class Bundle:
    """A description, and whatever the broker has said that it lacks."""

    def __init__(self, job: Description, folder: str | os.PathLike[str] | None) -> None:
        self._filename: str | None = None
        self._folder = Path(folder or ".")
        if isinstance(job, Mapping):
            self._text = json.dumps(
                with_relative_times(job), default=plain_value, ensure_ascii=False, indent=1
            )
        elif isinstance(job, str) and ("\n" in job or job.lstrip().startswith("{")):
            self._text = job
        else:
            path = Path(job).expanduser()
            self._text, self._filename, self._folder = (
                _read_text(path),
                path.name,
                Path(folder or path.parent),
            )
        self._files: dict[str, str] = {}
        self._uploads: list[dict[str, Any]] = []

    def post(
        self, connection: Connection, path: str, query: Mapping[str, object], headers: dict[str, str]
    ) -> Any:
        """Only the broker reads descriptions, so it is the broker that says which files one names."""
        given = {name: each for name, each in query.items() if each or name not in _MAY_BE_EMPTY}
        query = {"filename": self._filename, **given}
        headers = {**headers, "Content-Type": "application/vnd.tutti.bundle+json"}
        while True:
            body = json.dumps({"text": self._text, "files": self._files, "uploads": self._uploads}).encode()
            try:
                return connection.json(Request("POST", path, query, body, headers))
            except Refused as refusal:
                if not self._add_missing(connection, refusal.problem):
                    raise

    def _add_missing(self, connection: Connection, problem: Mapping[str, Any]) -> bool:
        name = problem.get("missing_file")
        if name and name not in self._files:
            self._files[name] = _read_text(self._folder / self._own(name))
            return True
        if self._uploads:
            return False
        inputs = problem.get("missing_inputs", [])
        # All are looked at before any is sent.
        selections = [
            _files.select_moved(self._folder / os.path.expanduser(self._own(each["from"])), each["to"])
            if each["from"]
            else _files.select(self._folder, self._own(each["to"]))
            for each in inputs
        ]
        for each, stored in zip(inputs, _files.upload_all(connection, selections)):
            counts = {"bytes": stored["bytes"], "files": stored["files"]}
            self._uploads.append({**each, "stored": stored["input"]["stored"], **counts})
        return bool(inputs)

    def _own(self, name: str) -> str:
        """A broker must not be able to ask for any file that it likes."""
        spellings = (name, json.dumps(name, ensure_ascii=False)[1:-1], json.dumps(name)[1:-1])
        ends = re.compile(
            "|".join(rf"(?<![\w./~-])(\./)*{re.escape(each)}/*(?![\w./-])" for each in spellings)
        )
        if not ends.search(re.sub(r"/(\.?/)+", "/", self._text)):
            raise Error(f"the broker asks for {name!r}; write that path plainly in the job, if you mean it")
        return name
