"""What `serve` does on an event, with no server."""

from pathlib import Path

from governance.model import TableRef
from governance.serve.current import CurrentProject
from governance.serve.repair import Repairer


def is_protected_after_repair(name):
    repairer = Repairer(CurrentProject(Path("governance.yaml")), None)
    repairer.repair([TableRef.parse(name)])
    return not repairer.unprotected
