"""The Dockerfile's steps, with no Docker engine: a folder stands for the image's root."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.checking import write_dfe_project
from support.github import OFFLINE
from support.paths import REPOSITORY

TEXT = (REPOSITORY / "Dockerfile").read_text("utf-8").replace("\\\n", "")
BUILD, IMAGE = (re.findall(r"^([A-Z]+) (.*)", stage, re.M) for stage in TEXT.split("\nFROM ")[1:])
COPIES = [words.split() for instruction, words in BUILD if instruction == "COPY"]


def test_the_context_is_just_what_is_copied():
    rules = re.findall(r"^[^#\n].*", (REPOSITORY / ".dockerignore").read_text("utf-8"), re.M)
    assert rules[0] == "*"
    admitted = {rule.removeprefix("!") for rule in rules if rule.startswith("!")}
    assert admitted == {source for *sources, _ in COPIES for source in sources}


def test_the_user_is_not_root():
    user, _ = dict(IMAGE)["USER"].split(":")
    assert int(user) > 0


@pytest.mark.skipif(not shutil.which("sh"), reason="there is no sh")
def test_what_is_built_checks_a_javascript_config_without_node(tmp_path_factory, write):
    root = tmp_path_factory.mktemp("image")
    workdir = root / "src"
    workdir.mkdir()
    for *sources, target in COPIES:
        for source in sources:
            copy = shutil.copytree if (REPOSITORY / source).is_dir() else shutil.copy
            copy(REPOSITORY / source, workdir / target)

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    (script,) = (words.replace("/opt/", f"{root}/opt/") for instruction, words in BUILD if instruction == "RUN")
    variables = os.environ | OFFLINE | {"PATH": path, "EXTRAS": "gs,s3"}
    subprocess.run(["sh", "-c", script], cwd=workdir, env=variables, check=True)
    shutil.rmtree(workdir)  # The second stage has only the environment.

    image = dict(IMAGE)
    _, built, kept = image["COPY"].split()
    assert built == kept, "A virtual environment cannot be moved."
    assert image["ENV"] == f'PATH="{kept}/bin:$PATH"'
    write_dfe_project(write)
    command = [*json.loads(image["ENTRYPOINT"]), "check", "--format", "html"]
    done = subprocess.run(command, env=variables | {"PATH": f"{root}{kept}/bin"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ">Passed<" in done.stdout
