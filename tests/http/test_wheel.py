"""Builds the wheel, installs it outside the source tree, and runs the manual's examples with it."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from federation import SOURCE, until


def blocks_of(page, language, heading=""):
    text = (SOURCE / page).read_text()
    return re.findall(f"(?s)```{language}\n(.*?)```", text[text.index(heading) :])


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The bin folder of an environment that has the wheel, and sees this one's packages."""
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(SOURCE / "client/python", folder / "source", ignore=shutil.ignore_patterns("__pycache__"))
    for words in (
        ["build", "--wheel", "--no-isolation", "--outdir=.", "source"],
        ["venv", "--system-site-packages", "--without-pip", "env"],
    ):
        subprocess.run([sys.executable, "-m", *words], cwd=folder, check=True)
    (wheel,) = folder.glob("tutti-*-py3-none-any.whl")
    subprocess.run([folder / "env/bin/python", "-m", "pip", "install", "--no-index", wheel], check=True)
    return folder / "env/bin"


@pytest.fixture
def federation(start):
    return start(tls=True)


@pytest.fixture
def run(federation, installed, tmp_path):
    environment = federation.environment()
    environment["PATH"] = f"{installed}:{environment['PATH']}"
    environment["PYTHONPATH"] = os.environ.get("PSIJ_SOURCE", "")

    def run_program(*words, status=0):
        done = subprocess.run(
            words, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status == 0 else done.stderr

    run_program.environment = environment
    return run_program


def needs(run, module):
    if run("python", "-c", f"import importlib.util; print(importlib.util.find_spec('{module}'))") == "None\n":
        pytest.skip(f"{module} is not installed")


def test_the_readme_runs_a_job_with_files_on_two_clusters_over_tls(federation, run, tmp_path):
    shutil.copytree(SOURCE / "config/examples", tmp_path / "config/examples")
    (example,) = blocks_of("README.md", "python")
    assert len(example.strip().splitlines()) == 5
    assert "completed" in run("python", "-c", example)
    assert [path.parent.name for path in sorted(tmp_path.glob("results/*/temperature.txt"))] == [
        "cold",
        "hot",
    ]

    version = run(
        "python", "-c", "import importlib.metadata as m, tutti; print(m.version('tutti'), tutti.__file__)"
    ).split()
    assert version[0] == federation.tutti("--version").split()[-1]
    assert not version[1].startswith(str(SOURCE)) and os.path.exists(
        version[1].replace("__init__.py", "py.typed")
    )
    del run.environment["TUTTI_CA_FILE"]
    assert "is not trusted" in run("python", "-c", example, status=1)


def test_the_manuals_examples_run(federation, run):
    assert "hello from beta" in run("python", "-c", "".join(blocks_of("docs/python.md", "python")))
    run.environment["CURL_CA_BUNDLE"] = str(federation.ca_file)
    assert "HELLO" in run(
        "bash", "-euo", "pipefail", "-c", "".join(blocks_of("docs/http.md", "sh", "## A first job"))
    )


def test_parsl_runs_tasks_on_both_clusters(federation, run, tmp_path):
    needs(run, "parsl")
    example = blocks_of("docs/workflows.md", "python", "## Parsl")[0]
    (tmp_path / "flow.py").write_text(example)
    assert run("python", "flow.py").strip() == "['alpha', 'beta']"
    until(lambda: [job["state"] for job in federation.json("jobs", "--all")] == ["cancelled"])


def test_psij_runs_stages_fails_and_cancels(run, tmp_path):
    needs(run, "psij")
    assert "COMPLETED" in run("python", "-c", blocks_of("docs/workflows.md", "python", "## PSI/J")[0])
    run("python", SOURCE / "tests/http/with_psij.py")


def test_snakemake_runs_a_workflow_and_reports_a_failure(federation, run, tmp_path):
    if not shutil.which("snakemake"):
        pytest.skip("snakemake is not installed")
    (tmp_path / "Snakefile").write_text(
        blocks_of("docs/workflows.md", "snakemake")[0] + '\nrule bad:\n  shell: "echo no luck; false"\n'
    )
    (command,) = blocks_of("docs/workflows.md", "sh", "## Snakemake")
    run("sh", "-c", command)
    assert (tmp_path / "all.txt").read_text() == "alpha\nbeta\n"
    assert sorted(job["name"] for job in federation.json("jobs", "--all")) == ["gather", "where", "where"]
    assert "no luck" in run("sh", "-c", command.strip() + " bad", status=1)
