"""The files that a sync writes on this machine: its journal, and the proposals of a file sink."""

import os
from pathlib import Path
from tempfile import gettempdir

from governance.catalogue.sinks import FileSink
from governance.codes.bigquery import JOURNAL_UNWRITABLE
from governance.codes.config import FILE_UNWRITABLE
from governance.config import Config
from governance.report.checklist import then_run, with_command
from governance.workflow.deploy import open_journal
from governance.workflow.doctor import commands, edits
from governance.workflow.doctor.checklist import Checklist, Section, Subject

_JOURNAL = Subject(Section.FILES, "Write the journal")
_PROPOSALS = Subject(Section.FILES, "Write the file for DataHub")


def check_journal(checklist: Checklist, config: Config, journal_dir: Path | None) -> None:
    path = open_journal(config, journal_dir).path
    obstacle = _obstacle(path)
    if not obstacle:
        checklist.add(_JOURNAL, detail=str(path.parent))
        return
    finding = JOURNAL_UNWRITABLE(f"No journal can be written in {path.parent}, as {obstacle}.")
    advice = "Keep journals in a folder that can be written, and give `sync` the same option."
    command = commands.governance("doctor", config, "--journal-dir", str(_elsewhere("governance-journals")))
    checklist.add(_JOURNAL, with_command(finding, advice, command))


def check_file_sink(checklist: Checklist, config: Config, sink: FileSink) -> None:
    obstacle = _obstacle(sink.path)
    if not obstacle:
        checklist.add(_PROPOSALS)
        return
    finding = FILE_UNWRITABLE(f"{sink.name} cannot be written, as {obstacle}.", at=config.where("datahub", "sink"))
    edit = edits.in_sink("file", filename=str(_elsewhere("datahub.json")))
    checklist.add(_PROPOSALS, then_run(finding, f"Name another file.{edit}", commands.governance("doctor", config)))


def _obstacle(file: Path) -> str | None:
    """Why it could not be written, with any folders that it lacks. Only a write would show a full disk."""
    nearest = next(each for each in (file, *file.absolute().parents) if os.path.lexists(each))
    is_folder = os.path.isdir(nearest)  # noqa: PTH112 (it never raises)
    if nearest == file and is_folder:
        return "it is a folder"
    if nearest != file and not is_folder:
        return f"{nearest} is not a folder"
    needed = os.W_OK | os.X_OK if is_folder else os.W_OK
    return None if os.access(nearest, needed) else f"this user may not write to {nearest}"


def _elsewhere(name: str) -> Path:
    at_home = Path(os.path.expanduser("~"), name)  # noqa: PTH111 (it never raises)
    return Path(gettempdir(), name) if _obstacle(at_home.with_name(f"{name}.new")) else at_home
