"""What a broker tells of parts, events, windows and the timeline."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

from . import _display

_MOST_WINDOWS_SHOWN = 20


def time_of(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, timezone.utc)


@dataclass(frozen=True)
class Part:
    name: str
    state: str
    cluster: str | None
    hosts: str | None
    start: datetime | None
    end: datetime | None  # as it is booked
    finished: datetime | None  # when it really ended
    exit_code: int | None
    guarantee: str | None  # "reserved" or "estimated"

    @classmethod
    def from_json(cls, part: Mapping[str, Any]) -> Part:
        start, end, finished = (time_of(part[key]) for key in ("start", "end", "finished"))
        where = part["cluster"], part["hosts"]
        return cls(
            part["name"], part["state"], *where, start, end, finished, part["exit_code"], part["guarantee"]
        )


@dataclass(frozen=True)
class Event:
    cursor: int
    time: datetime
    job: int
    state: str
    text: str

    @classmethod
    def from_json(cls, event: Mapping[str, Any]) -> Event:
        time = datetime.fromtimestamp(event["time"], timezone.utc)
        return cls(event["cursor"], time, event["job"], event["state"], event["text"] or "")


@dataclass(frozen=True)
class Window:
    """A time throughout which the job's resources are free on all of its clusters."""

    start: datetime
    end: datetime | None  # None if it has no end

    @property
    def length(self) -> timedelta | None:
        return self.end - self.start if self.end else None


@dataclass(frozen=True)
class Windows:
    """When a job could run. It is a sequence of windows, and so is false if there is none."""

    windows: list[Window]
    held_back_by: list[str]  # what delays the first window, or why there is none
    json: Mapping[str, Any] = field(repr=False)  # as `tutti windows --json` gives it

    @classmethod
    def from_json(cls, found: Mapping[str, Any]) -> Windows:
        windows = [
            Window(datetime.fromtimestamp(each["start"], timezone.utc), time_of(each["end"]))
            for each in found["windows"]
        ]
        return cls(windows, [blocker["detail"] for blocker in found["held_back_by"]], found)

    @property
    def earliest(self) -> Window | None:
        return self.windows[0] if self.windows else None

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> Window:
        return self.windows[index]

    def __iter__(self) -> Iterator[Window]:
        return iter(self.windows)

    def _repr_html_(self) -> str:
        notes = [f"Held back: {detail}" for detail in self.held_back_by]
        if not self.windows:
            return "".join(map(_display.paragraph, ["There is no window for this job.", *notes]))
        shown = self.windows[:_MOST_WINDOWS_SHOWN]
        first = shown[0].start
        span = ((shown[-1].end or shown[-1].start) - first) * 1.25 or timedelta(hours=1)
        rows = (
            (
                each.start,
                each.length or "onwards",
                _display.bar((each.start - first) / span, (each.end - first) / span if each.end else 1),
            )
            for each in shown
        )
        if len(self) > len(shown):
            notes.insert(0, f"There are {len(self) - len(shown)} later windows.")
        return _display.table(["From", "For", ""], rows) + "".join(map(_display.paragraph, notes))


@dataclass(frozen=True)
class Timeline:
    """A picture of the clusters' bookings against time."""

    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg
