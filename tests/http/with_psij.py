"""Tries the PSI/J executor through PSI/J itself. test_wheel.py runs this where the wheel is installed."""

import collections
from pathlib import Path

import psij
import pytest
from psij import Job, JobSpec, JobState
from psij.staging import StageIn, StageOut

executor = psij.JobExecutor.get_instance("tutti")
states = collections.defaultdict(list)
executor.set_job_status_callback(lambda job, status: states[job].append(status.state))


def submitted(*words, **options):
    job = Job(JobSpec(words[0], list(words[1:]), **options))
    executor.submit(job)
    return job


here = Path.cwd()
Path("pre.sh").write_text("export EARLY=pre")
quoting = submitted(
    "printf",
    "%s|",
    "a b",
    "$(true); '",
    "${NAME}/${EARLY}",
    environment={"NAME": "x y"},
    pre_launch=here / "pre.sh",
    directory=here,
    stdout_path="out.txt",
)
assert quoting.wait().exit_code == 0
assert Path("out.txt").read_text() == "a b|$(true); '|x y/pre|"

resources = psij.ResourceSpecV1(process_count=3)
copies = submitted(
    "env",
    launcher="multiple",
    resources=resources,
    inherit_environment=False,
    environment={"A": 1},
    stdout_path=here / "env.txt",
)
staged = submitted(
    "cp", "in/x", "y", stage_in={StageIn("pre.sh", "in/x")}, stage_out={StageOut("y", "back/y")}
)
failing = submitted("sh", "-c", "exit 5")
assert (copies.wait().state, Path("env.txt").read_text()) == (JobState.COMPLETED, "A=1\n" * 3)
assert (staged.wait().state, Path("back/y").read_text()) == (JobState.COMPLETED, "export EARLY=pre")
assert (failing.wait().state, failing.status.exit_code) == (JobState.FAILED, 5)

sleeping = submitted("sleep", "60")
assert executor.list() == [sleeping.native_id]
attached = Job()
executor.attach(attached, sleeping.native_id)
attached.wait(target_states=JobState.ACTIVE)
sleeping.cancel()
assert attached.wait().state == sleeping.wait().state == JobState.CANCELED

with pytest.raises(psij.InvalidJobException):
    submitted("true", resources=psij.ResourceSpecV1(node_count=99))
main_states = [JobState.QUEUED, JobState.ACTIVE, JobState.COMPLETED]
assert [state for state in states[quoting] if state in main_states] == main_states
with pytest.raises(psij.InvalidJobException, match="tutti.clustr"):
    submitted("true", attributes=psij.JobAttributes(custom_attributes={"tutti.clustr": "beta"}))
