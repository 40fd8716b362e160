"""What the sources of one Dataform repository must agree on: that they cover it, and where its tables are."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from governance.codes import dataform as codes
from governance.config import Config
from governance.files import locate
from governance.findings import Finding
from governance.model import TableRef
from governance.resolve import remedies
from governance.sources import Declared, KnownAction, Repository
from governance.sources.built_sql import outdated_scripts
from governance.sources.definitions import DefinitionFile, files_of_run
from governance.sources.dfe_analytics.evaluation import RepositoryRun, run_repository
from governance.sources.dfe_analytics.repository import OutputDataset, is_repository, settings_or_defaults
from governance.sources.uncovered import uncovered_files


class _Run(NamedTuple):
    result: RepositoryRun
    compiled: Sequence[KnownAction]
    """The actions whose SQL it should have built."""


def disagreements(declared: Sequence[Declared]) -> Iterator[Finding]:
    """Under another name, a generated table would be traced as plain SQL, which hides every key."""
    generated = {ref for each in declared for stream in each.streams for ref in stream.outputs}
    graphs = [each.repository for each in declared if each.repository and each.repository.is_compiled]
    for source in declared:
        repository = source.repository
        if not (repository and source.streams):
            continue
        output = OutputDataset.of(repository.settings)
        by_name = {output.name_of(ref): ref for stream in source.streams for ref in stream.outputs}
        for graph in (each for each in graphs if _may_be_of(each, repository.root)):
            moved = (
                action
                for action in graph.actions
                if action.name in by_name and action.ref not in generated and action.is_in_default_dataset
            )
            action = next(moved, None)
            if action:
                yield codes.SOURCES_DISAGREE(
                    f"The Dataform graph builds {action.ref}, but the dfe-analytics source puts that table at "
                    f"{by_name[action.name]}.",
                    "Compile the graph as the release is compiled. Then give the dfe-analytics source the same "
                    "`project`, `dataset`, `project_suffix`, `dataset_suffix` and `table_prefix`.",
                    at=repository.at,
                )


def uncovered(config: Config, declared: Sequence[Declared]) -> Declared:
    """Findings for each repository with actions that no source has read, or may not have."""
    repositories = [each.repository for each in declared if each.repository]
    roots = [each.root for each in repositories]
    if is_repository(config.resolve(".")):
        roots.append(config.resolve(".").resolve())
    findings: list[Finding] = []
    unseen: list[Finding] = []
    for root in dict.fromkeys(each for each in roots if (each / "definitions").is_dir()):
        readers = [each for each in repositories if _may_be_of(each, root)]
        runs = _runs(root, readers)
        files = _unread_files(root, readers, runs)
        has_graph = any(each.is_compiled for each in readers)
        if has_graph:  # Without one, a script that was not run is among those files.
            unseen += dict.fromkeys(finding for run, _ in runs for finding in _not_compared(root, run, files))
        unclear = [file for file in files if has_graph and not file.is_run]
        for file in unclear:
            (findings if file.hides else unseen).append(_not_run(root, file))
        files = [file for file in files if file not in unclear]
        if files:
            # `unseen` counts only if something is hidden, and a file that no source has read may be all that hides.
            chosen = findings if any(file.hides for file in files) else unseen
            chosen.append(_finding(root, files, has_graph=has_graph))
    return Declared((), tuple(findings), unseen=tuple(unseen))


def _may_be_of(source: Repository, root: Path) -> bool:
    """A graph that is kept apart from its files does not say which repository it is from."""
    return source.root == root or not (source.root / "definitions").is_dir()


def _runs(root: Path, readers: list[Repository]) -> list[_Run]:
    """One for each graph, since each was compiled with variables of its own."""
    graphs = [each for each in readers if each.is_compiled]
    others = [each for each in readers if not each.is_compiled]
    if not graphs:
        return [_run(root, others, ())]
    # A graph that is kept apart from its files may have another repository's SQL.
    return [_run(root, [*others, graph], graph.actions if graph.root == root else ()) for graph in graphs]


def _run(root: Path, readers: list[Repository], compiled: Sequence[KnownAction]) -> _Run:
    """With the settings of these sources, of which the last prevails."""
    settings = settings_or_defaults(root)
    for reader in readers:
        variables = {**settings["vars"], **reader.settings.get("vars", {})}
        settings |= {**reader.settings, "vars": variables}
    with_sql = any(action.sql for action in compiled)
    earlier = next((each.run for each in readers if each.root == root and each.settings == settings), None)
    if earlier and not with_sql:
        return _Run(earlier, compiled)
    return _Run(run_repository(root, settings, with_sql=with_sql), compiled)


def _unread_files(root: Path, readers: list[Repository], runs: list[_Run]) -> list[DefinitionFile]:
    actions = {(action.file, action.name) for reader in readers for action in reader.actions}
    read_files = {file for file, _ in actions}
    outdated = {file for reader in readers for file in reader.outdated}
    for run, compiled in runs:
        outdated.update(outdated_scripts(compiled, run.sql))

    def is_read(file: DefinitionFile) -> bool:
        if file.name in outdated:
            return False
        if not file.actions:
            return file.name in read_files or ("", Path(file.name).stem) in actions
        return all(any((place, each.name) in actions for place in ("", *each.files)) for each in file.actions)

    has_saved_calls = any(reader.has_saved_calls for reader in readers)
    files = (file for run, _ in runs for file in files_of_run(root, run, has_saved_calls=has_saved_calls))
    unread = {file.name: file for file in files if not is_read(file)}
    return list(unread.values())


def _not_compared(root: Path, run: RepositoryRun, unread: list[DefinitionFile]) -> Iterator[Finding]:
    """The graph may be older than any script that the engine gave up on."""
    if run.failure:
        yield _may_be_outdated(root, "definitions", run.failure.message)
    reported = {file.name for file in unread}
    for name in run.past_limits:
        if name not in reported:
            yield _may_be_outdated(root, name, "It is past the JavaScript engine's limit on time, memory or nesting.")


def _may_be_outdated(root: Path, path: str, cause: str) -> Finding:
    name = _name_for_waiver(path)
    return codes.SOURCE_UNCOVERED(
        f"The Dataform graph cannot be compared with {path}, so it may lack SQL that copies a hidden value. {cause}",
        "If the graph is compiled afresh for each run, say so." + remedies.waive(codes.SOURCE_UNCOVERED, name),
        table=name,
        at=locate(root / path),
        files=[path],
    )


def _name_for_waiver(path: str) -> TableRef:
    return TableRef("dataform", "definitions", Path(path).stem.replace(".", "_"))


def _not_run(root: Path, file: DefinitionFile) -> Finding:
    name = _name_for_waiver(file.name)
    return codes.SOURCE_UNCOVERED(
        f"The Dataform graph has no action from {file.name}, which cannot be run here to see whether it defines any.",
        "If it does, compile the graph again. If it does not, say so." + remedies.waive(codes.SOURCE_UNCOVERED, name),
        table=name,
        at=locate(root / file.name, 1),
        files=[file.name],
    )


def _finding(root: Path, files: list[DefinitionFile], *, has_graph: bool) -> Finding:
    names = [file.name for file in files]
    compile_it = "Run `dataform compile --json > graph.json`"
    if has_graph:
        problem = "The Dataform graph lacks what is defined in"
        remedy = f"{compile_it} again. If the graph is from another repository, set its source's `project_dir`."
    else:
        problem = "No source covers the Dataform actions in"
        remedy = f"{compile_it}, and add it to `sources`:\n  - {{type: dataform, path: graph.json}}"
    return uncovered_files(problem, names, remedy, locate(root / names[0], 1))
