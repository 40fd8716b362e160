"""Walk a script through its blocks, the SQL that it builds and the procedures that it calls, to find its steps.

This follows only the texts of variables. Where the values of columns go is for the tracer to say.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, product

from governance.model import TableRef
from governance.sql import dynamic, routines, strings
from governance.sql.assignments import Assignment, parse_assignment
from governance.sql.blocks import LOOPS, Block, Node, Procedure, tree
from governance.sql.lexer import FLAGS, PATH, Statement, StatementKind, table_ref
from governance.sql.nesting import TOO_DEEP
from governance.sql.steps import Call, Condition, Definition, OutOfSight, Repeat, Run, Step, flattened
from governance.sql.strings import ANY, UNKNOWN, Texts
from governance.sql.values import Untraceable

MAX_WORK = 20_000_000
"""In characters of SQL, counted each time that they are gone through."""
EXECUTE_VARIABLE = "_statement_"
"""The prefix of the variables that stand for what EXECUTE IMMEDIATE is given."""
_WORK_PER_STATEMENT = 200
_EXACT_ROUNDS = 3

_PROJECT, _DATASET = "@@dataset_project_id", "@@dataset_id"
_NO_DATASET = f"{UNKNOWN}dataset_"
_JUMP = re.compile(r"(?:BREAK|LEAVE|CONTINUE|ITERATE|RETURN)\b", FLAGS)
_RENAME = re.compile(rf"\s*+RENAME\s++TO\b\s*+(?P<name>{PATH})\s*+", FLAGS)
_RECORD_QUERY = re.compile(r"\(\s*+SELECT\s++AS\s++STRUCT\b", FLAGS)

_Variables = dict[str, Texts]


def steps(scripts: Iterable[str], home: TableRef, routine: Callable[[TableRef], str | None]) -> list[Step]:
    """Every branch is taken, one after another. Defining a procedure does not run it."""
    return _Walk(home, routine, runs_definitions=False).through(scripts)


def possible_steps(sql: str, home: TableRef) -> Iterator[Step]:
    """The same as one flat list, without stored procedures, and as if each one that it defines were called."""
    return flattened(_Walk(home, lambda ref: None, runs_definitions=True).through([sql]))


class _Walk:
    def __init__(self, home: TableRef, routine: Callable[[TableRef], str | None], *, runs_definitions: bool) -> None:
        self._home = home
        self._routine = routine
        self._runs_definitions = runs_definitions
        project = frozenset([home.project])
        self._variables: _Variables = {"@@project_id": project, _PROJECT: project, _DATASET: frozenset([_NO_DATASET])}
        self._steps: list[Step] = []
        self._procedures: dict[TableRef, dict[str, Procedure]] = {}
        self._calls: list[tuple[TableRef, int]] = []
        self._binders: list[Callable[[Statement], Statement]] = []
        """One for each EXECUTE IMMEDIATE that is running."""
        self._jumps: list[_Variables] = []
        """The variables at each BREAK or the like."""
        self._assigned: list[_Variables] = []
        """For each block with an exception handler that is running, every text that its variables have had."""
        self._numbers = count()
        self._work = 0

    def through(self, scripts: Iterable[str]) -> list[Step]:
        for node in tree(scripts):
            try:
                self._node(node)
            except Untraceable as error:
                return [*self._steps, OutOfSight(str(error))]
            except RecursionError:
                return [*self._steps, OutOfSight(TOO_DEEP)]
        return self._steps

    def _nodes(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._node(node)

    def _node(self, node: Node) -> None:
        if isinstance(node, Statement):
            self._statement(node)
        elif isinstance(node, Procedure):
            self._define(node)
        elif node.word in LOOPS:
            self._loop(node)
        elif node.word == "BEGIN":
            self._begin(node)
        else:
            branches = node.branches if node.has_else else [*node.branches, []]
            self._any_of(partial(self._nodes, each) for each in branches)

    def _any_of(self, branches: Iterable[Callable[[], None]]) -> None:
        before, ends = self._variables, []
        for branch in branches:
            self._spend(len(before))
            self._variables = dict(before)
            branch()
            ends.append(self._variables)
        self._variables = _joined(ends)

    def _begin(self, block: Block) -> None:
        body, *handlers = block.branches
        jumps = len(self._jumps)
        if handlers:
            self._assigned.append(dict(self._variables))
        self._nodes(body)
        ends = [self._variables]
        if handlers:
            self._variables = self._assigned.pop()
            self._nodes([node for handler in handlers for node in handler])
            ends.append(self._variables)
        self._variables = _joined([*ends, *self._jumps[jumps:]])

    def _loop(self, block: Block) -> None:
        start, jumps = len(self._steps), len(self._jumps)
        for round_ in count(1):
            del self._steps[start:]  # The last round has all that the others had.
            before = dict(self._variables)
            self._nodes(block.branches[0])
            after = _joined([before, self._variables, *self._jumps[jumps:]])
            if round_ > _EXACT_ROUNDS:
                after |= {name: strings.widened(texts) for name, texts in after.items() if texts != before.get(name)}
            self._variables = after
            if after == before:
                break
        self._steps[start:] = [Repeat(self._steps[start:])]

    def _spend(self, work: int) -> None:
        self._work += work + _WORK_PER_STATEMENT
        if self._work > MAX_WORK:
            raise Untraceable("it runs too much SQL to follow")

    def _statement(self, statement: Statement) -> None:
        self._spend(len(statement.sql))
        kind = statement.kind
        execute = dynamic.parse_execute(statement)
        if execute:
            self._execute(execute)
        elif kind is StatementKind.INDIRECT:
            self._any_of(partial(self._call, run) for run in self._runs(statement))
        elif dynamic.may_rename(statement):
            self._steps.append(OutOfSight("it alters a table in a way that is known only at run time"))
        elif _JUMP.match(statement.outline):
            self._spend(len(self._variables))
            self._jumps.append(dict(self._variables))
        elif statement.deleted_from or statement.asserted:
            self._steps += map(Condition, self._runs(statement))
        elif kind is not StatementKind.NO_FLOW:
            runs = self._runs(_as_copy(statement))
            self._steps += runs
            name = routines.defined_name(statement)
            if name and not routines.is_temporary(statement):
                self._steps += (Definition(table_ref(name, run.home), statement.sql) for run in runs)
            assignment = parse_assignment(statement)
            if assignment:
                self._assign(assignment)

    def _runs(self, statement: Statement) -> list[Run]:
        """One for each default dataset that the script may have."""
        for bind in reversed(self._binders):
            statement = bind(statement)
        is_own = not (self._calls or self._binders)
        runs: list[Run] = []
        projects = self._variables[_PROJECT] or [self._home.project]
        for project, dataset in product(sorted(projects), sorted(self._variables[_DATASET] or [_NO_DATASET])):
            home = self._home._replace(project=project)
            if dataset != _NO_DATASET:
                home = table_ref(f"{dataset}.name", home)._replace(name=home.name)
            if runs:
                self._spend(len(statement.sql))
            runs.append(Run(statement, home, dataset != _NO_DATASET, is_own))
        return runs

    def _texts(self, expression: Statement) -> Texts:
        try:
            texts = strings.evaluate(expression, self._variables)
        except (Untraceable, RecursionError):
            return ANY
        self._spend(sum(map(len, texts)))
        return texts

    def _assign(self, assignment: Assignment) -> None:
        names, expression = assignment.names, assignment.expression
        if expression is None:
            self._set(dict.fromkeys(names, frozenset()))
            return
        fields = self._fields(expression)
        if len(names) == 1 or assignment.is_declaration:
            self._set(dict.fromkeys(names, self._texts(expression)))
            if assignment.is_declaration and not assignment.type:  # A type would rename the fields.
                self._set({f"{name}.{field}": texts for name in names for field, texts in fields})
        elif len(fields) == len(names):
            self._set({name: texts for name, (_, texts) in zip(names, fields, strict=True)})
        else:
            self._set(dict.fromkeys(names, ANY))

    def _fields(self, expression: Statement) -> list[tuple[str, Texts]]:
        """The texts of each field of a record that a simple query gives."""
        if not _RECORD_QUERY.match(expression.outline):
            return []
        try:
            return strings.columns(expression, self._variables)
        except (Untraceable, RecursionError):
            return []

    def _set(self, assigned: _Variables) -> None:
        self._spend(len(self._variables) // 10)
        fields = {name: ANY for name in self._variables if "." in name and name.partition(".")[0] in assigned}
        for name, texts in (fields | assigned).items():
            self._variables[name] = texts
            for seen in self._assigned:
                seen[name] = strings.either([seen.get(name, texts), texts])

    def _execute(self, execute: dynamic.Execute) -> None:
        texts = self._texts(execute.expression) or ANY
        prefix = f"{EXECUTE_VARIABLE}{next(self._numbers)}_"
        variables = {value: f"{prefix}{index}" for index, value in enumerate(dict.fromkeys(execute.using.values()))}
        parameters = {name: variables[value] for name, value in execute.using.items()}
        spliced = f"{prefix}text"
        assignments = [(variable, value) for value, variable in variables.items()]
        if any(UNKNOWN in text for text in texts):
            assignments.append((spliced, execute.expression))
        for variable, value in assignments:
            self._steps += self._runs(Statement.of(f"SET {variable} = {value.sql}"))
            # A bare variable could be taken for a column, and a function cannot.
            self._steps += self._runs(Statement.of(f"CREATE TEMP FUNCTION {variable}() AS ({variable})"))
        self._binders.append(partial(dynamic.bound, parameters=parameters, spliced=spliced))
        self._any_of(partial(self._run_text, text, execute.into) for text in sorted(texts))
        self._binders.pop()

    def _run_text(self, text: str, into: list[str]) -> None:
        nodes = tree([text])
        if not nodes and UNKNOWN in text:  # It looks like the rest of a comment, but may start a new line.
            nodes = tree([UNKNOWN])
        if not into:
            self._nodes(nodes)
            return
        query = nodes[-1] if nodes else None
        if isinstance(query, Statement) and query.kind is StatementKind.QUERY:
            self._nodes(nodes[:-1])
            value = f"({query.sql}\n)"
            if len(into) > 1:
                value = f"(SELECT AS STRUCT * FROM {value})"
        else:
            self._nodes(nodes)
            value = UNKNOWN
        names = into[0] if len(into) == 1 else f"({', '.join(into)})"
        self._statement(Statement.of(f"SET {names} = {value}"))

    def _define(self, procedure: Procedure) -> None:
        name = routines.defined_name(procedure.head)
        if not name:
            self._steps += self._runs(procedure.head)
            return
        for run in self._runs(procedure.head):
            ref = table_ref(name, run.home)
            self._steps.append(Definition(ref, procedure.sql))
            kept = self._definitions(ref) if routines.keeps_existing(procedure.head) else []
            self._procedures.setdefault(ref, {}).update({each.sql: each for each in (*kept, procedure)})
            if self._runs_definitions and procedure.body:
                before = self._variables
                with self._inside(ref, {}, next(self._numbers)):
                    self._begin(procedure.body)
                self._variables = before

    def _definitions(self, ref: TableRef) -> list[Procedure]:
        if ref in self._procedures:
            return list(self._procedures[ref].values())
        sql = None if UNKNOWN in str(ref) else self._routine(ref)
        self._spend(len(sql or ""))
        return [node for node in tree([sql or ""])[:1] if isinstance(node, Procedure)]

    def _call(self, run: Run) -> None:
        name = routines.called_name(run.statement)
        if name.upper().startswith("BQ."):
            return
        ref = table_ref(name, run.home)
        is_qualified = "." in name or bool(name and run.has_dataset)
        procedures = self._definitions(ref) if is_qualified else []
        self._steps.append(run)
        if procedures:
            self._any_of(partial(self._enter, ref, each, run) for each in procedures)
            return
        if UNKNOWN in str(ref) or not name:
            self._steps.append(OutOfSight("it calls a procedure that is named only at run time"))
        else:
            shown = ref if "." in name else name
            self._steps.append(OutOfSight(f"it calls the procedure {shown}, whose body is not at hand"))
        # Any variable that it is passed may be an output.
        passed = self._variables.keys() & run.statement.words()
        self._set({variable: self._variables[variable] | ANY for variable in passed})

    def _enter(self, ref: TableRef, procedure: Procedure, call: Run) -> None:
        arguments = routines.arguments(procedure.head, call)
        if procedure.body is None or arguments is None:
            fault = "with arguments that do not fit it" if procedure.body else "which is not written in SQL"
            self._steps.append(OutOfSight(f"it calls the procedure {ref}, {fault}"))
            return
        frames = [frame for called, frame in self._calls if called == ref]
        frame = frames[0] if frames else next(self._numbers)
        # A recursive call is followed once, with arguments that stand for those of any depth.
        given = {each.parameter: ANY if frames else self._texts(each.value.statement) for each in arguments}
        start, caller = len(self._steps), self._variables
        with self._inside(ref, given, frame):
            if len(frames) < 2:
                self._begin(procedure.body)
        ended, self._variables = self._variables, caller
        self._set({each.variable: ended[each.parameter] for each in arguments if each.is_output})
        self._set({_DATASET: caller[_DATASET] | ended[_DATASET]})
        if ended[_PROJECT] != {ref.project}:
            self._set({_PROJECT: caller[_PROJECT] | ended[_PROJECT]})
        step = Call(arguments, self._steps[start:], frame)
        self._steps[start:] = [Repeat([step]) if len(frames) == 1 else step]

    @contextmanager
    def _inside(self, ref: TableRef, arguments: _Variables, frame: int) -> Iterator[None]:
        """A procedure sees none of its caller's variables, and its names are in its own project."""
        system = {name: texts for name, texts in self._variables.items() if name.startswith("@@")}
        self._variables = system | {_PROJECT: frozenset([ref.project])} | arguments
        outer = self._binders, self._jumps, self._assigned
        self._binders, self._jumps, self._assigned = [], [], []
        self._calls.append((ref, frame))
        yield
        self._calls.pop()
        self._binders, self._jumps, self._assigned = outer


def _joined(states: list[_Variables]) -> _Variables:
    """The variables after any one of these."""
    joined = states[0] if len(states) == 1 else dict(states[0])
    for state in states[1:]:
        for name, texts in state.items():
            if joined.setdefault(name, texts) is not texts:
                joined[name] = strings.either([joined[name], texts])
    return joined


def _as_copy(statement: Statement) -> Statement:
    """Renaming a table, or making a replica of a view, as the copy that puts the same values in the same place."""
    target = statement.target
    if not target:
        return statement
    rename = _RENAME.fullmatch(statement.outline, target.end)
    if rename:
        new = ".".join([*target.name.split(".")[:-1], statement.name(rename).rpartition(".")[2]])
        return Statement.of(f"CREATE TABLE `{new}` COPY `{target.name}`")
    replica = "REPLICA" in statement.outline.upper() and statement.find(r"AS\s++REPLICA\s++OF", target.end)
    if replica:
        return Statement.of(f"CREATE TABLE `{target.name}` COPY {statement.sql[replica.end() :]}")
    return statement
