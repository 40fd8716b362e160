"""The secret that signs the cache's entries. Whoever has it can decide what a run takes to be hidden."""

import os
from pathlib import Path
from secrets import token_hex
from tempfile import NamedTemporaryFile

VARIABLE = "GOVERNANCE_CACHE_SECRET"
MIN_LENGTH = 32


class NoSecret(Exception):
    pass


def cache_secret(cache_folder: Path, project_folder: Path) -> bytes:
    secret = os.fsencode(os.environ.get(VARIABLE, "").strip()) or _own_secret(cache_folder, project_folder)
    if len(secret) < MIN_LENGTH:
        raise NoSecret(f"its secret has fewer than {MIN_LENGTH} characters")
    return secret


def user_folder(variable: str, default: str) -> Path:
    """By the XDG convention, which ignores a relative path."""
    base = Path(os.environ.get(variable, ""))
    return (base if base.is_absolute() else Path.home() / default) / "pipeline-governance"


def _own_secret(cache_folder: Path, project_folder: Path) -> bytes:
    if os.environ.get("CI"):  # A pull request's job may have run on this machine, as this user.
        raise NoSecret(f"CI is set, and {VARIABLE} is not")
    path = (user_folder("XDG_STATE_HOME", ".local/state") / "cache-secret").resolve()
    if path.is_relative_to(cache_folder.resolve()) or path.is_relative_to(_repository(project_folder.resolve())):
        raise NoSecret(f"{path} would be shared with the cache or the repository")
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A temporary file is private, and another run never sees it half written.
        with NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(token_hex(32))
        Path(file.name).replace(path)
    status = path.stat()
    if os.name == "posix" and (status.st_mode & 0o077 or status.st_uid != os.geteuid()):
        raise NoSecret(f"{path} is not private to this user")
    return path.read_bytes()


def _repository(folder: Path) -> Path:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
