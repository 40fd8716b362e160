"""Says which columns show hidden values, with no help from the tracer.

A pipeline runs once with marks in its hidden columns, and once more for each tag, with other marks under that tag.
A column that differs between two such worlds holds a mark or depends on one.
"""

from support.runner import Runner

HIDDEN, HEALTH = "Personal data/Hidden", "Finance/Restricted"
STRICTEST_FIRST = [HEALTH, HIDDEN]
MARKS = {"1": "canary1", "2": "canary2"}
OTHER_MARKS = {"1": "yellow2", "2": "yellow1"}
"""By id. They sort the other way, so that ranks differ too."""


class Worlds:
    def __init__(self):
        self.real = Runner()
        self.others = {tag: Runner() for tag in STRICTEST_FIRST}
        self.all = [self.real, *self.others.values()]

    def load(self, table, tag, ids="12"):
        """Its column b has the marks."""
        for world in self.all:
            marks = OTHER_MARKS if world is self.others[tag] else MARKS
            world.tables[table] = [{"id": each, "a": f"a{each}", "b": marks[each], "c": f"c{each}"} for each in ids]

    def run(self, script):
        for world in self.all:
            world.run(script)

    def stored(self):
        """Temporary tables are gone."""
        return [table for table in self.real.tables if "." in table]

    def values(self, table, column):
        """For each world, starting with the real one."""
        return [columns(world.read(table))[column] for world in self.all]

    def tags(self, table, column):
        """Those whose values it shows, strictest first."""
        real, *others = self.values(table, column)
        return [tag for tag, values in zip(self.others, others, strict=True) if values != real]

    def marked(self):
        """The tags of each stored column that shows any."""
        stored = ((table, column) for table in self.stored() for column in columns(self.real.tables[table]))
        found = {each: self.tags(*each) for each in stored}
        return {each: tags for each, tags in found.items() if tags}

    def exports_marks(self):
        return any(world.exported != self.real.exported for world in self.others.values())


def columns(rows):
    """The values of each column and nested field, by its path."""
    found = {}
    for name, first in rows[0].items():
        values = [row[name] for row in rows]
        if isinstance(first, dict):
            found |= {f"{name}.{path}": each for path, each in columns(values).items()}
        else:
            found[name] = values
    return found
