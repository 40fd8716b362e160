"""`governance check --state`: only what differs from the base, for a pull request's reviewers."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from governance.checks.review import review_findings
from governance.checks.review.pair import Pair, Side
from governance.checks.review.readers import new_readers
from governance.checks.review.settings import loosened_settings
from governance.codes import review as codes
from governance.codes.lineage import LINEAGE_UNKNOWN
from governance.codes.scan import UNTAGGED_PII
from governance.config import Config, Source
from governance.config.dataform import DataformSourceUnderReview
from governance.config.dbt import DbtSourceUnderReview
from governance.findings import Finding, InputError, Severity, count
from governance.model import Provenance, TableRef
from governance.report.model import Report
from governance.report.waivers import apply_waivers
from governance.resolve.run import resolve
from governance.sources import read_source
from governance.workflow.check import checked
from governance.workflow.project import load_project
from governance.workflow.state import base_config, has_base_config, sources_only_in, with_state


def review(config: Config, state: str) -> Report:
    head_config = with_state(config, state)
    try:
        base = _side(base_config(config, state))
    except InputError as error:
        error.headline = f"Stopped. The base, in {state}, cannot be read."
        raise
    head = _side(head_config, base)
    pair = Pair(base, head, _abandoned(base, head))
    before, after = checked(base.project, base.resolution), checked(head.project, head.resolution)

    own = (*review_findings(pair), *_in_other_environments(base.project.config, head.project.config))
    in_head = [each for each in after.findings if not _is_lint_of_side_table(each, head)]
    known = Counter(_identity(each, each.table and pair.in_head(each.table)) for each in before.findings)
    new = []
    for finding in in_head:
        identity = _identity(finding, finding.table)
        known[identity] -= 1
        if known[identity] < 0 and not _is_told_already(finding, pair, own):
            new.append(finding)
    # Only the base's own config shows which waivers are old.
    waiving = _without_old_lineage_waivers(config, base.project.config) if has_base_config(config, state) else config
    report = apply_waivers(Report("check", "", own), waiving)
    # By the base's settings, so that a change cannot silence the news of itself.
    wider = (*new_readers(base.project.config, config), *loosened_settings(base.project.config, config))
    loosened = apply_waivers(Report("check", "", wider), base.project.config)
    report = replace(report, findings=(*report.findings, *loosened.findings))

    made = Counter(finding.code for finding in (*report.findings, *(finding for finding, _ in report.waived)))
    summary = {
        "new_copies": made[codes.NEW_COPY] + made[codes.NEW_COPY_PROTECTED],
        "protections_removed": made[codes.PROTECTION_REMOVED],
        "new_exemptions": made[codes.NEW_EXEMPTION],
        "new_readers": made[codes.NEW_READER],
        "new_findings": len(new),
        "findings_in_base": len(in_head) - len(new),
    }
    findings = (*report.findings, *new)
    report = replace(report, needs_review=any(each.severity is not Severity.INFO for each in findings))
    return replace(report, headline=_headline(summary), findings=findings, summary=summary, coverage=after.coverage)


def _side(config: Config, base: Side | None = None) -> Side:
    sources = (_under_review(each, base) for each in config.sources)
    project = load_project(config.model_copy(update={"sources": tuple(sources)}))
    return Side(project, resolve(project, expects_side_tables=True))


def _under_review(source: Source, base: Side | None) -> Source:
    if source.type == "dbt":
        return DbtSourceUnderReview.model_construct(**dict(source))
    if source.type == "dataform" and base:
        built = (table for table in base.tables.values() if table.is_built)
        datasets = frozenset(table.ref.dataset_ref for table in built if table.definition.own_name == table.ref.name)
        return DataformSourceUnderReview.model_construct(**dict(source), canonical_datasets=datasets)
    return source


def _abandoned(base: Side, head: Side) -> frozenset[TableRef]:
    """The tables of each source that has left the config. One that has only moved still builds some of its own."""
    config = base.project.config
    pair = Pair(base, head)
    still_built = {ref for ref, table in head.tables.items() if table.is_built}
    abandoned: set[TableRef] = set()
    written = _as_written(config, head.project.config.environment_name)
    for source in sources_only_in(written, head.project.config):
        in_state = config.sources[written.sources.index(source)]
        built = {table.ref for table in read_source(in_state, config).tables if table.is_built}
        if still_built.isdisjoint(map(pair.in_head, built)):
            abandoned |= built
    return frozenset(abandoned)


def _without_old_lineage_waivers(head: Config, base: Config) -> Config:
    """Such a waiver vouched for the model as it was, and not for each edit since."""
    waive = (
        each for each in head.findings.waive if each.code != LINEAGE_UNKNOWN.name or each not in base.findings.waive
    )
    return head.model_copy(update={"findings": head.findings.model_copy(update={"waive": tuple(waive)})})


def _in_other_environments(base: Config, head: Config) -> Iterator[Finding]:
    """An edit to an environment's own settings is reviewed there, on this run's files."""
    for name, settings in head.declared_environments.items():
        if name == head.environment_name or settings == base.declared_environments.get(name):
            continue
        try:
            yield from _sources_removed_from(name, base, head)
            before, after = (_on_own_sources(each, name) for each in (base, head))
            base_there = _side(before)
            yield from review_findings(Pair(base_there, _side(after, base_there)))
            yield from loosened_settings(before, after)
        except InputError as error:
            message = f'The environment "{name}" has changed, and could not be reviewed. {error.findings[0].message}'
            yield codes.NEW_EXEMPTION(
                message, f"Run this check with --env {name}.", at=head.where("environments", name)
            )


def _sources_removed_from(name: str, base: Config, head: Config) -> Iterator[Finding]:
    """This run may lack their files, so it cannot say which columns they hid."""
    in_this_run = sources_only_in(_as_written(base, head.environment_name), head)
    for source in sources_only_in(_as_written(base, name), _as_written(head, name)):
        if source not in in_this_run:
            message = f'The environment "{name}" no longer has the {source.type} source {source.path or ""}'.strip()
            yield codes.NEW_EXEMPTION(f"{message}.", at=head.where("environments", name))


def _as_written(config: Config, environment: str | None) -> Config:
    """With its sources' own paths, where the base's are those in the state."""
    return config.in_environment(environment if environment in config.declared_environments else None)


def _on_own_sources(config: Config, name: str) -> Config:
    there = _as_written(config, name)
    return there.model_copy(update={"sources": config.sources, "environments": {}}).moved_to(config.path)


def _is_told_already(finding: Finding, pair: Pair, own: Sequence[Finding]) -> bool:
    if finding.code is UNTAGGED_PII and finding.table and finding.column:
        # Columns that share a line are one finding, and a base with no project files has no lines.
        return pair.is_as_it_was(finding.table, finding.column)
    is_for_whole_manifest = finding.code is LINEAGE_UNKNOWN and finding.table is None
    return is_for_whole_manifest and any(each.code is LINEAGE_UNKNOWN for each in own)


def _is_lint_of_side_table(finding: Finding, side: Side) -> bool:
    table = side.tables.get(finding.table) if finding.table else None
    is_side_table = table is not None and table.definition.provenance is Provenance.SIDE
    return is_side_table and finding.severity is not Severity.ERROR


def _identity(finding: Finding, table: TableRef | None) -> Hashable:
    """Not its message or its line, which change with edits elsewhere."""
    return finding.code, finding.severity, table, (finding.column or "").lower(), finding.details.get("key")


def _headline(summary: dict[str, int]) -> str:
    counted = [
        (summary["protections_removed"], "protection removed", "protections removed"),
        (summary["new_readers"], "new reader", "new readers"),
        (summary["new_copies"], "new copy of a hidden value", "new copies of hidden values"),
        (summary["new_exemptions"], "new exemption", "new exemptions"),
        (summary["new_findings"], "new finding", "new findings"),
    ]
    changes = ", ".join(count(*each) for each in counted if each[0])
    return f"Against the base: {changes or 'no new copy, lost protection, reader, exemption or finding'}."
