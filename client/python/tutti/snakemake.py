"""The commands of the Snakemake profile. `python -m tutti.snakemake` prints the profile's folder."""

from __future__ import annotations

import json
import math
import os
import sys
from pathlib import Path
from typing import Any

from .client import Client
from .errors import Error, Refused, Unreachable

_PROPERTIES = "# properties = "
_USUAL_RUNTIME = "1h"
_JOB_KEYS = ("queue", "bank", "priority")


def description_of(script: str) -> dict[str, Any]:
    """The job for one of Snakemake's job scripts."""
    line = next(line for line in script.splitlines() if line.startswith(_PROPERTIES))
    properties = json.loads(line.removeprefix(_PROPERTIES))
    resources = {name: value for name, value in properties.get("resources", {}).items() if value != "<TBD>"}
    name = properties.get("rule") or properties.get("groupid")
    runtime = resources.get("runtime", _USUAL_RUNTIME)
    gpus = resources.get("gpus", resources.get("gpu"))
    # These directives keep a step's threads on one node, and mean the same on every kind of cluster.
    size = {
        "nodes": int(resources.get("nodes", 1)),
        "ntasks-per-node": 1,
        "cpus-per-task": properties["threads"],
        "gpus-per-node": gpus and int(gpus),
        "mem": resources.get("mem_mb") and math.ceil(resources["mem_mb"]),
    }
    directives = "".join(f"#SBATCH --{option}={value}\n" for option, value in size.items() if value)
    # The broker knows a part's keys, and refuses a misspelt one.
    own = {
        key.removeprefix("tutti_").replace("_", "-"): value
        for key, value in resources.items()
        if key.startswith("tutti_")
    }
    part = {
        "name": "step",
        "script": script.replace(line, directives, 1),
        "workdir": os.getcwd(),
        "env": {"PATH": os.environ["PATH"]},
        **{key: value for key, value in own.items() if key not in _JOB_KEYS},
    }
    return {
        "name": name,
        "duration": runtime if isinstance(runtime, str) else f"{runtime}m",
        "labels": {"workflow": "snakemake"},
        **{key: value for key, value in own.items() if key in _JOB_KEYS},
        "parts": [{key: value for key, value in part.items() if value}],
    }


def submit() -> None:
    try:
        print(Client().submit(description_of(Path(sys.argv[-1]).read_text())).id)
    except Error as error:
        sys.exit(f"tutti: {error}")


def status() -> None:
    """A step's own errors are in its job's log, so the end of that is passed on."""
    answer = "running"  # also while the broker is away, since the job goes on
    try:
        job = Client(timeout=5).job(sys.argv[-1])
        if job.has_ended:
            answer = "success" if job.state == "completed" else "failed"
        if answer == "failed":
            print(f"tutti: job {job.id} ended as {job.state}: {job.reason}", file=sys.stderr)
            print(job.logs(tail=30), end="", file=sys.stderr)
    except Unreachable as error:
        print(f"tutti: {error}", file=sys.stderr)
    except Refused as error:
        if error.status != 404:
            sys.exit(f"tutti: {error}")
        answer = "failed"
    print(answer)


def cancel() -> None:
    try:
        if sys.argv[1:]:
            Client().cancel(*sys.argv[1:])
    except Error as error:
        sys.exit(f"tutti: {error}")


if __name__ == "__main__":
    print(Path(__file__).parent / "snakemake_profile")
