"""Where a table may be, if it was declared in the wrong dataset."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice

from governance.config.environments import in_datasets
from governance.model import DatasetRef, TableRef
from governance.resolve.project import Project
from governance.resolve.reader import BigQueryReader
from governance.resolve.rules import names_in_production
from governance.resolve.shard_drift import series_of
from governance.resolve.shards import is_wildcard, wildcards_over

_MOST_GUESSES = 1_000
"""Where a dataset may not be listed, each name costs a call."""


class OtherDatasets:
    def __init__(self, project: Project, reader: BigQueryReader) -> None:
        self._project, self._reader = project, reader

    def namesakes(self, absent: Collection[TableRef]) -> dict[TableRef, list[TableRef]]:
        """For each table or wildcard, those that its name would mean in another dataset of its project."""
        found: dict[TableRef, list[TableRef]] = {}
        for project in sorted({ref.project for ref in absent}):
            # A bare star would mean every table.
            wanted = [ref for ref in absent if ref.project == project and ref.name != "*"]
            by_name = self._by_name(project, {ref.name for ref in wanted}) if wanted else {}
            found |= {ref: _oldest_and_newest(by_name.get(ref.name.lower(), ())) for ref in wanted}
        return found

    def _by_name(self, project: str, names: set[str]) -> dict[str, list[TableRef]]:
        starts = {name.lower().removesuffix("*") for name in names}
        datasets = self._reader.datasets_with(project, starts, self._project.config.bigquery)
        searched = [each for each in datasets if not self._is_another_environment_s(each)]
        by_name: dict[str, list[TableRef]] = {name.lower(): [] for name in names}
        prefixes = tuple(starts)
        for ref in (*self._reader.tables_in(searched), *islice(self._guesses(searched, names), _MOST_GUESSES)):
            if ref.name.lower().startswith(prefixes) and not self._is_another_build(ref):
                for name in by_name.keys() & {each.name.lower() for each in (ref, *wildcards_over(ref))}:
                    by_name[name].append(ref)
        return by_name

    def _guesses(self, datasets: list[DatasetRef], names: set[str]) -> Iterator[TableRef]:
        """An account may be able to read a table that it cannot list."""
        unlisted = (dataset for dataset in datasets if dataset in self._reader.unlisted)
        refs = (TableRef(*dataset, name) for dataset in unlisted for name in sorted(names))
        return (ref for ref in refs if not is_wildcard(ref))

    def _is_another_environment_s(self, dataset: DatasetRef) -> bool:
        environment, tables = self._project.config.environment, TableRef(*dataset, "*")
        return environment is not None and not environment.lists(tables) and in_datasets(tables, self._others_globs)

    @cached_property
    def _others_globs(self) -> tuple[str, ...]:
        """One for a whole project does not show which of its datasets are that environment's."""
        globs = self._project.config.other_environments_datasets
        return tuple(glob for glob in globs if glob.rpartition(".")[2].strip("*"))

    def _is_another_build(self, ref: TableRef) -> bool:
        """Of a model, by another target: most tables in its dataset are named like the pipeline's."""
        if ref.name.lower() not in self._built_names:
            return False
        names = {each.name.lower() for each in self._reader.tables(*ref.dataset_ref)}
        models = names & self._built_names
        # Models may be named after their inputs, and a dataset of those is no build.
        return 2 * len(models) > len(names) and not models <= self._input_names

    @cached_property
    def _built_names(self) -> set[str]:
        built = (table for table in self._project.tables.values() if table.is_built)
        return {name for table in built for name in names_in_production(table)}

    @cached_property
    def _input_names(self) -> set[str]:
        return {ref.name.lower() for ref, table in self._project.tables.items() if not table.is_built}


def _oldest_and_newest(refs: Iterable[TableRef]) -> list[TableRef]:
    """They stand for the shards between."""
    by_series: dict[TableRef, list[TableRef]] = {}
    for ref in sorted(refs):
        by_series.setdefault(series_of(ref), []).append(ref)
    return [ref for series in by_series.values() for ref in dict.fromkeys((series[-1], series[0]))]
