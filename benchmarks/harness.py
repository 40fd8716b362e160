"""Running a command, a peer or the last release under measurement, and printing the figures."""

import compileall
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

GOVERNANCE = (sys.executable, "-m", "governance")
RELEASE = "a0b91e3"
RELEASE_VERSION = "0.1.0"
_REPOSITORY = Path(__file__).parents[1]
_PEERS = _REPOSITORY / ".peers"

# A child's peak memory starts from its parent's, so the command is started from this small process.
_LAUNCHER = """\
import json, resource, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
wall, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(json.dumps([done.returncode, done.stdout, wall, usage.ru_utime + usage.ru_stime, megabytes]))
"""


@dataclass(frozen=True)
class Measured:
    output: str
    wall: float
    cpu: float
    megabytes: float


def measure(
    command: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None, *, status: int = 0, runs: int = 1
) -> Measured:
    """The run of median wall time, start-up included. Any other exit status than the expected one is a failure.

    Each run starts with no cache of traces, unless `env` has an XDG_CACHE_HOME.
    """
    compileall.compile_dir(_REPOSITORY / "governance", quiet=1)  # As an installed package is.
    results = []
    for _ in range(runs):
        with TemporaryDirectory() as cache:
            variables = {**os.environ, "XDG_CACHE_HOME": cache, **(env or {})}
            answer = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], cwd=folder, env=variables)
        code, *figures = json.loads(answer)
        if code != status:
            raise RuntimeError(f"{command} exited with {code}:\n{figures[0][-2000:]}")
        results.append(Measured(*figures))
    return sorted(results, key=lambda result: result.wall)[runs // 2]


def beside_release(command: Sequence[str | Path], folder: Path, runs: int) -> tuple[Measured, Measured]:
    """This code's run and the last release's."""
    return measure(command, folder, runs=runs), measure(command, folder, released(), runs=runs)


def peer_environment(name: str, *requirements: str) -> Path:
    """The bin folder of an environment with these packages, which is made once and kept in .peers/."""
    folder = _PEERS / name
    stamp = folder / "requirements.txt"
    if not stamp.exists() or stamp.read_text() != "\n".join(requirements):
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        # Installing is the one step that needs the network, so it runs without the loopback guard.
        unguarded = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        install = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--prefer-binary", *requirements]
        subprocess.run(install, env=unguarded, stdout=sys.stderr, check=True)
        stamp.write_text("\n".join(requirements))
    return folder / "bin"


def released() -> dict[str, str]:
    """The environment in which `measure` runs the last release in place of this code. It is kept in .peers/."""
    folder = _PEERS / RELEASE
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "governance"], cwd=_REPOSITORY)
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        compileall.compile_dir(folder, quiet=1)
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ["PYTHONPATH"]]), "PYTHONSAFEPATH": "1"}


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
