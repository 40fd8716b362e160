"""The Dataform API leaves out some tags, so a config that hides by them would hide nothing."""

from collections.abc import Iterator

from governance.codes.dataform import SOURCE_UNCOVERED
from governance.config import Config
from governance.findings import Finding
from governance.model import DeclaredTable, Definition, Location, Provenance, TableRef
from governance.resolve import remedies
from governance.resolve.rules import Rule, Rules
from governance.sources.dataform.actions import Action, CompiledGraph


def tags_left_out(graph: CompiledGraph, config: Config, rules: Rules, at: Location) -> Iterator[Finding]:
    if config.conventions.hidden_tags:
        yield _finding("`conventions.hidden_tags` hides columns by their tags", "column_tags", at)
    declarations = [action for action in graph.actions if action.role == "declaration"]
    if any(_may_hide_by_tag(rule, action) for rule in rules.all for action in declarations):
        yield _finding("A rule may hide columns of declarations by their tags", "declaration_tags", at)


def _may_hide_by_tag(rule: Rule, action: Action) -> bool:
    where = rule.written.where
    if not (where and where.tag and rule.hidden_paths and action.ref.matches(rule.written.match)):
        return False
    table = DeclaredTable(action.ref, folder=action.folder, definition=Definition(Provenance.READ, action.role))
    return where.model_copy(update={"tag": ()}).fits(table)


def _finding(problem: str, name: str, at: Location) -> Finding:
    home = TableRef("dataform", "api", name)
    return SOURCE_UNCOVERED(
        f"{problem}, which the Dataform API leaves out.",
        "Read the output of `dataform compile --json` instead. If this repository has no such tags, say so."
        + remedies.waive(SOURCE_UNCOVERED, home),
        table=home,
        at=at,
    )
