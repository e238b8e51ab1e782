"""What the client raises."""

from __future__ import annotations

from typing import Any


class Error(Exception):
    """Any error of this package. Its message is for the user."""


class Refused(Error):
    """The broker has said no. A job whose submission raises this will not run."""

    def __init__(self, detail: str, status: int = 400, problem: dict[str, Any] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.problem = problem or {}


class Unreachable(Error):
    """No answer came in time, so the request may or may not have been carried out.

    After a submission, repeat it with `key=error.key`, and no job will be made twice.
    """

    key: str | None = None
