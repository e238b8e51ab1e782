"""Runs `per-node COMMAND...` or `jobspec FILE` in a part's own instance, and ends as that job does.

The job gets the folder, the environment and the input that the shepherd gave this program.
"""
import json
import os
import sys
import time
from typing import Any, Dict, List

import flux
import flux.job
import flux.resource
import flux.util

Jobspec = Dict[str, Any]

FOR_TASKS = "TUTTI_FOR_TASKS_"


def on_every_node(instance: flux.Flux, command: List[str]) -> Jobspec:
    nodes = flux.resource.resource_list(instance).get().all.nnodes
    made = flux.job.JobspecV1.from_command(command, num_tasks=nodes, num_nodes=nodes, exclusive=True)
    jobspec: Jobspec = json.loads(made.dumps())
    jobspec["attributes"]["system"]["shell"] = {"options": {"exit-on-error": 1, "exit-timeout": "none"}}
    return jobspec


def from_file(path: str) -> Jobspec:
    with open(path, "rb") as file:
        jobspec: Jobspec = json.load(file)
    return jobspec


def tasks_environment() -> Dict[str, str]:
    """The part's own `env` wins, except over what Tutti tells it and over the way to this instance."""
    given = {name[len(FOR_TASKS):]: text for name, text in os.environ.items() if name.startswith(FOR_TASKS)}
    own = {name: text for name, text in os.environ.items() if not name.startswith(FOR_TASKS)}
    binding = {name: text for name, text in own.items() if name.startswith(("TUTTI_", "FLUX_"))}
    return {**own, **given, **binding}


def fit_to_part(instance: flux.Flux, jobspec: Jobspec) -> Jobspec:
    system = jobspec.setdefault("attributes", {}).setdefault("system", {})
    for settled in ("queue", "bank", "constraints", "dependencies"):
        system.pop(settled, None)
    environment = {**system.get("environment", {}), **tasks_environment()}
    system.update(duration=0, cwd=os.getcwd(), environment=environment)
    # --signal counts back from the instance's end, which is later than the part's.
    warning = system.get("shell", {}).get("options", {}).get("signal")
    if isinstance(warning, dict):
        overhang = time.time() + flux.job.timeleft(instance) - int(os.environ["TUTTI_END"])
        warning["timeleft"] = flux.util.parse_fsd(str(warning.get("timeleft", 60))) + overhang
    return jobspec


def main(kind: str, words: List[str]) -> None:
    instance = flux.Flux()
    given = on_every_node(instance, words) if kind == "per-node" else from_file(words[0])
    jobspec = fit_to_part(instance, given)
    try:
        job = flux.job.submit(instance, json.dumps(jobspec))
    except OSError as error:
        sys.exit(f"tutti: Flux refused the jobspec: {error.strerror or error}")
    # Node shepherds must get each line of the input at once.
    unbuffered = ["--unbuffered"] if kind == "per-node" else []
    os.execvp("flux", ["flux", "job", "attach", *unbuffered, str(int(job))])


main(sys.argv[1], sys.argv[2:])
