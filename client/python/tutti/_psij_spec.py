"""Turns a PSI/J job specification into a Tutti job file."""

from __future__ import annotations

import math
import re
import shlex
from pathlib import Path
from typing import Any

from psij import InvalidJobException, JobSpec, ResourceSpecV1

_COPIES = """pids=
for index in $(seq {count}); do _PSI_J_PROCESS_INDEX_=$index {command} & pids="$pids $!"; done
code=0
for pid in $pids; do wait "$pid" || code=$?; done
exit $code"""
_ATTRIBUTES = ("tutti.cluster", "tutti.parts", "tutti.job")
_LAUNCHERS = {
    "single": "{command}",
    "multiple": _COPIES,
    "mpirun": "mpirun -n {count} {command}",
    "srun": "srun -n {count} {command}",
}


def _word(text: object) -> str:
    """One word of the shell, in which PSI/J's ${NAME} is still expanded."""
    pieces = re.split(r"(\$\{\w+\})", str(text))
    return "".join(f'"{piece}"' if index % 2 else shlex.quote(piece) for index, piece in enumerate(pieces))


def _script_of(spec: JobSpec, resources: ResourceSpecV1) -> str:
    launcher = _LAUNCHERS.get(spec.launcher or "single")
    if not spec.executable or not launcher:
        raise InvalidJobException(
            f"a job needs an executable, and one of the launchers {', '.join(_LAUNCHERS)}"
        )
    environment = spec.environment or {}
    words = [_word(each) for each in (spec.executable, *(spec.arguments or ()))]
    if not spec.inherit_environment:
        words = ["env", "-i", *(_word(f"{name}=${{{name}}}") for name in environment), *words]
    streams = (("<", spec.stdin_path), (">", spec.stdout_path), ("2>", spec.stderr_path))
    redirections = [f"{sign}{_word(path)}" for sign, path in streams if path]
    if spec.stderr_path and spec.stderr_path == spec.stdout_path:
        redirections[-1] = "2>&1"
    launch = launcher.format(count=resources.computed_process_count, command=" ".join(words))
    return "\n".join(
        [
            *(f"export {shlex.quote(name)}={_word(value)}" for name, value in environment.items()),
            *([f". {_word(spec.pre_launch)} || exit"] if spec.pre_launch else []),
            f"({launch}\n) {' '.join(redirections)}; code=$?",
            *([f". {_word(spec.post_launch)} || exit"] if spec.post_launch else []),
            "exit $code",
        ]
    )


def _directives_of(resources: ResourceSpecV1) -> str:
    """They mean the same on every kind of cluster, and can say all that PSI/J can."""
    nodes, tasks = resources.computed_node_count, resources.computed_processes_per_node
    size = {
        "nodes": nodes,
        "ntasks-per-node": tasks,
        "cpus-per-task": resources.cpu_cores_per_process,
        "gpus-per-node": tasks * (resources.gpu_cores_per_process or 0),
        "mem": math.ceil((resources.memory or 0) / nodes / 2**20),
    }
    options = [f"--{option}={value}" for option, value in size.items() if value]
    return " ".join(["#SBATCH", *options, *(["--exclusive"] if resources.exclusive_node_use else [])])


def _files_of(spec: JobSpec) -> dict[str, Any]:
    if spec.cleanup and (spec.directory or not (spec.stage_in or spec.stage_out)):
        raise InvalidJobException(
            "only a job that stages files and has no directory is cleaned up, and then whole"
        )
    if any(each.target.scheme not in ("", "file") for each in spec.stage_out or ()):
        raise InvalidJobException("files are staged out only to this host")
    inputs = [
        {
            "from": Path(each.source.path).absolute()
            if each.source.scheme in ("", "file")
            else str(each.source),
            "to": each.target,
        }
        for each in spec.stage_in or ()
    ]
    return {"inputs": inputs, "outputs": [each.source for each in spec.stage_out or ()]}


def description_of(spec: JobSpec) -> dict[str, Any]:
    resources = spec.resources or ResourceSpecV1()
    if not isinstance(resources, ResourceSpecV1):
        raise InvalidJobException("only version 1 of a resource specification is known")
    attributes = spec.attributes
    custom: dict[str, Any] = attributes.custom_attributes or {}
    for name in custom:
        if name.startswith("tutti.") and name not in _ATTRIBUTES:
            raise InvalidJobException(f"{name} is not known; the attributes are {', '.join(_ATTRIBUTES)}")
    part = {
        "cluster": custom.get("tutti.cluster"),
        "script": f"#!/bin/bash\n{_directives_of(resources)}\n{_script_of(spec, resources)}\n",
        "workdir": spec.directory or (None if spec.stage_in or spec.stage_out else "~"),
        "partition": attributes.queue_name,
        "account": attributes.account,
        "reservation": attributes.reservation_id,
        **_files_of(spec),
    }
    parts = [{**part, **own} for own in custom.get("tutti.parts", [{}])]
    return {
        "name": spec.name,
        "duration": attributes.duration,
        **custom.get("tutti.job", {}),
        "parts": [{key: value for key, value in each.items() if value} for each in parts],
    }
