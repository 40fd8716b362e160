"""Which projects, datasets and tables a scan covers."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from governance.codes import scan as codes
from governance.codes.config import BAD_USAGE
from governance.findings import Finding, InputError
from governance.model import TableRef


def project_ids(given: Iterable[str]) -> list[str]:
    """Sorted and without repeats, so that every task of a job sees the same list."""
    projects = sorted({each.strip().lower() for text in given for each in text.split(",")} - {""})
    if not projects:
        raise InputError(BAD_USAGE("No project is named.", "Give one or more: `governance scan PROJECT...`."))
    # Only a domain-scoped id, such as example.org:acme, holds dots.
    wrong = [each for each in projects if "." in each.rpartition(":")[2]]
    if wrong:
        remedy = "To scan part of a project, use --include DATASET or --include DATASET.TABLE."
        raise InputError(*(BAD_USAGE(f'"{each}" is not a project id.', remedy) for each in wrong))
    return projects


def cloud_run_task(environment: Mapping[str, str]) -> tuple[int, int]:
    """This task's index, and the number of tasks. Outside a Cloud Run job, one task does everything."""
    index, total = (environment.get(f"CLOUD_RUN_TASK_{name}", "").strip() for name in ("INDEX", "COUNT"))
    if index in ("", "0") and total in ("", "1"):
        return 0, 1
    if not all(each.isdecimal() and len(each) < 10 for each in (index, total)) or int(index) >= int(total):
        message = f'CLOUD_RUN_TASK_INDEX is "{index}" and CLOUD_RUN_TASK_COUNT is "{total}".'
        raise InputError(BAD_USAGE(message, "Set both to whole numbers, with the index below the count, or neither."))
    return int(index), int(total)


class Selection:
    """Globs on dataset, dataset.table, project.dataset or project.dataset.table, in any letter case."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str], projects: Collection[str]) -> None:
        self._include = {glob: _in_full(glob, projects) for glob in include}
        self._exclude = {glob: _in_full(glob, projects) for glob in exclude}
        self._matched: set[str] = set()
        self._table_named: dict[str, TableRef] = {}

    def has_dataset(self, project: str, dataset: str) -> bool:
        """Whether any table of it could be selected."""
        names = project, dataset
        whole = {text for text, glob in self._exclude.items() if glob[2] == "*" and _fits(names, glob)}
        self._matched |= whole
        return not whole and self._is_included(names)

    def has_table(self, ref: TableRef) -> bool:
        return self._is_included(ref) and not any(_fits(ref, glob) for glob in self._exclude.values())

    def note(self, ref: TableRef) -> None:
        for text, glob in (*self._include.items(), *self._exclude.items()):
            if _fits(ref, glob):
                self._matched.add(text)
            elif text in self._exclude and _fits([ref.name], [text.lower()]):
                self._table_named.setdefault(text, ref)

    def mistakes(self) -> Iterator[Finding]:
        """Globs that cannot have done what was meant, by the tables that were noted."""
        for glob in self._include:
            if glob not in self._matched:
                remedy = "Write dataset, dataset.table or project.dataset.table. For a table anywhere, write *.table."
                yield codes.NOTHING_SCANNED(f'The include glob "{glob}" matches no table.', remedy)
        for glob, ref in self._table_named.items():
            if glob not in self._matched:
                message = f'The exclude glob "{glob}" matches no dataset, so {ref} is not left out by it.'
                yield codes.GLOB_NAMES_DATASET(message, f'To leave out tables, write "*.{glob}".')

    def _is_included(self, names: Sequence[str]) -> bool:
        return not self._include or any(_fits(names, glob) for glob in self._include.values())


def _in_full(glob: str, projects: Collection[str]) -> list[str]:
    parts = glob.strip().lower().rsplit(".", 2)
    if not all(parts):
        raise InputError(BAD_USAGE(f'"{glob}" is not a glob on dataset, dataset.table or project.dataset.table.'))
    if len(parts) == 1:
        return ["*", *parts, "*"]
    if len(parts) == 2:
        return [*parts, "*"] if parts[0] in projects else ["*", *parts]
    return parts


def _fits(names: Sequence[str], glob: Sequence[str]) -> bool:
    return all(fnmatchcase(name.lower(), part) for name, part in zip(names, glob, strict=False))
