"""The statements that a script may run: through its blocks, the SQL that it builds, and the procedures that it calls.

This follows only the texts of variables. Where the values of columns go is for the tracer to say.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, product
from typing import NamedTuple

from governance.model import TableRef
from governance.sql import dynamic, strings
from governance.sql.blocks import LOOPS, Block, Node, Procedure, tree
from governance.sql.lexer import CREATE, FLAGS, PATH, Statement, StatementKind, table_ref
from governance.sql.strings import ANY, UNKNOWN, Texts
from governance.sql.values import Untraceable

MAX_WORK = 20_000_000
"""In characters of SQL, counted each time that they are gone through."""
_WORK_PER_STATEMENT = 200
_EXACT_ROUNDS = 3

_PROJECT, _DATASET = "@@dataset_project_id", "@@dataset_id"
_NO_DATASET = f"{UNKNOWN}dataset_"
_ROUTINE = re.compile(
    rf"{CREATE}(?:(?:TABLE|AGGREGATE)\s++)?(?:FUNCTION|PROCEDURE)\b\s*+(?P<if>IF\s++NOT\s++EXISTS\b\s*+)?(?P<name>{PATH})\s*+",
    FLAGS,
)
_CALL = re.compile(rf"CALL\b\s*+(?P<name>{PATH})\s*+(?=\()", FLAGS)
_PARAMETER = re.compile(r"(?:(?P<mode>IN|OUT|INOUT)\s++(?=\S++\s++\w))?(?P<name>\w++|`++)", FLAGS)
_NAMED_ARGUMENT = re.compile(r"(?P<name>\w++)\s*+=>")
_ASSIGNMENT = re.compile(
    r"SET\b(?P<names>[^=]++)=|DECLARE\b(?P<declared>(?:\s*+(?:\w++|`++)\s*+,)*+\s*+(?:\w++|`++))", FLAGS
)
_JUMP = re.compile(r"(?:BREAK|LEAVE|CONTINUE|ITERATE|RETURN)\b", FLAGS)
_RENAME = re.compile(rf"\s*+RENAME\s++TO\b\s*+(?P<name>{PATH})\s*+", FLAGS)

_Variables = dict[str, Texts]


class Run(NamedTuple):
    statement: Statement
    home: TableRef
    """It gives the parts that a name leaves out."""
    has_dataset: bool
    """The script has chosen a default dataset, so a table's name needs none."""
    is_own: bool
    """It is in the script's own text, and not in a procedure or in a string."""


class Repeat(NamedTuple):
    steps: list[Step]


class Argument(NamedTuple):
    value: Run
    parameter: str
    type: str
    is_output: bool


class Call(NamedTuple):
    arguments: list[Argument]
    steps: list[Step]
    frame: int
    """Equal for calls that share their variables, as recursive ones are taken to."""


class Definition(NamedTuple):
    ref: TableRef
    sql: str


class OutOfSight(NamedTuple):
    """SQL runs that may read and write anything."""

    reason: str


Step = Run | Repeat | Call | Definition | OutOfSight


def steps(scripts: Iterable[str], home: TableRef, routine: Callable[[TableRef], str | None]) -> list[Step]:
    """Every branch is taken, one after another. Defining a procedure does not run it."""
    return _Walk(home, routine, runs_definitions=False).through(scripts)


def possible_steps(sql: str, home: TableRef) -> Iterator[Step]:
    """The same as one flat list, without stored procedures, and as if each one that it defines were called."""
    return flattened(_Walk(home, lambda ref: None, runs_definitions=True).through([sql]))


def flattened(nested: list[Step]) -> Iterator[Step]:
    pending = nested[::-1]
    while pending:
        step = pending.pop()
        yield step
        if isinstance(step, Repeat | Call):
            pending += reversed(step.steps)
        if isinstance(step, Call):
            pending += (each.value for each in step.arguments)


def assigned_by(statement: Statement) -> tuple[list[str], Statement | None]:
    """The variables that a SET or a DECLARE names, in lower case, and the expression that it gives them."""
    found = _ASSIGNMENT.match(statement.outline)
    if not found:
        return [], None
    names = statement.name(found, "names" if found["names"] else "declared")
    before_value = found if found["names"] else statement.find("DEFAULT", found.end())
    return re.findall(r"[@\w.]++", names.lower()), statement.part(before_value.end()) if before_value else None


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
                return [*self._steps, OutOfSight("its SQL is nested too deeply")]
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
        elif kind is not StatementKind.NO_FLOW:
            runs = self._runs(_as_copy(statement))
            self._steps += runs
            routine = _ROUTINE.match(statement.outline)
            if routine:
                self._steps += (Definition(table_ref(statement.name(routine), run.home), statement.sql) for run in runs)
            self._assign(statement)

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

    def _assign(self, statement: Statement) -> None:
        names, expression = assigned_by(statement)
        if expression is None:
            self._set(dict.fromkeys(names, frozenset()))
            return
        try:
            is_record = re.match(r"\(\s*+SELECT\s++AS\s++STRUCT\b", expression.outline, FLAGS)
            fields = strings.columns(expression, self._variables) if is_record else []
        except (Untraceable, RecursionError):
            fields = []
        if len(names) == 1 or statement.outline.upper().startswith("DECLARE"):
            self._set(dict.fromkeys(names, self._texts(expression)))
            if re.match(r"DECLARE\s++\w++\s++DEFAULT\b", statement.outline, FLAGS):  # A type would rename the fields.
                self._set({f"{names[0]}.{field}": texts for field, texts in fields})
        elif len(fields) == len(names):
            self._set({name: texts for name, (_, texts) in zip(names, fields, strict=True)})
        else:
            self._set(dict.fromkeys(names, ANY))

    def _set(self, assigned: _Variables) -> None:
        self._spend(len(self._variables) // 10)
        fields = {name: ANY for name in self._variables if "." in name and name.partition(".")[0] in assigned}
        for name, texts in (fields | assigned).items():
            self._variables[name] = texts
            for seen in self._assigned:
                seen[name] = strings.either([seen.get(name, texts), texts])

    def _execute(self, execute: dynamic.Execute) -> None:
        texts = self._texts(execute.expression) or ANY
        prefix = f"_statement_{next(self._numbers)}_"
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
        names = ", ".join(into)
        if isinstance(query, Statement) and query.kind is StatementKind.QUERY:
            self._nodes(nodes[:-1])
            value = f"({query.sql}\n)" if len(into) == 1 else f"(SELECT AS STRUCT * FROM ({query.sql}\n))"
        else:
            self._nodes(nodes)
            value = UNKNOWN
        self._statement(Statement.of(f"SET {names} = {value}" if len(into) == 1 else f"SET ({names}) = {value}"))

    def _define(self, procedure: Procedure) -> None:
        head = _ROUTINE.match(procedure.head.outline)
        if not head:
            self._steps += self._runs(procedure.head)
            return
        for run in self._runs(procedure.head):
            ref = table_ref(procedure.head.name(head), run.home)
            self._steps.append(Definition(ref, procedure.sql))
            kept = self._definitions(ref) if head["if"] else []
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
        statement = run.statement
        call = _CALL.match(statement.outline)
        name = statement.name(call) if call else ""
        if name.upper().startswith("BQ."):
            return
        ref = table_ref(name, run.home)
        procedures = self._definitions(ref) if "." in name or (name and run.has_dataset) else []
        self._steps.append(run)
        if call and procedures:
            listed = statement.part(call.end()).trimmed()
            values = listed.part(1, len(listed.sql) - 1).cut(",")
            self._any_of(partial(self._enter, ref, each, run, values) for each in procedures)
            return
        if UNKNOWN in str(ref) or not call:
            self._steps.append(OutOfSight("it calls a procedure that is named only at run time"))
        else:
            self._steps.append(
                OutOfSight(f"it calls the procedure {ref if '.' in name else name}, whose body is not at hand")
            )
        passed = set(re.findall(r"\w++", statement.outline.lower())) & self._variables.keys()
        self._set({name: self._variables[name] | ANY for name in passed})

    def _enter(self, ref: TableRef, procedure: Procedure, call: Run, values: list[Statement]) -> None:
        arguments = _arguments(procedure, call, values)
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
        outputs = {each.value.statement.sql.strip("`").lower(): each.parameter for each in arguments if each.is_output}
        self._set({variable: ended[parameter] for variable, parameter in outputs.items()})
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


def _arguments(procedure: Procedure, call: Run, values: list[Statement]) -> list[Argument] | None:
    """None if they do not fit the parameters."""
    head = _ROUTINE.match(procedure.head.outline)
    if not head or not procedure.head.outline.startswith("(", head.end()):
        return None
    parameters = procedure.head.bracketed(head.end())[0].cut(",")
    if len(parameters) != len(values):
        return None
    by_name = {}
    for value in values:
        named = _NAMED_ARGUMENT.match(value.outline)
        if named:
            by_name[named["name"].lower()] = value.part(named.end())
    arguments = []
    for parameter, value in zip(parameters, values, strict=True):
        found = _PARAMETER.match(parameter.outline)
        if not found:
            return None
        name = parameter.name(found).lower()
        run = call._replace(statement=by_name.get(name, value))
        arguments.append(Argument(run, name, parameter.sql[found.end() :], "OUT" in (found["mode"] or "").upper()))
    return arguments


def _as_copy(statement: Statement) -> Statement:
    """Renaming a table, or making a replica of a view, as the copy that puts the same values in the same place."""
    target = statement.target
    if not target:
        return statement
    rename = _RENAME.fullmatch(statement.outline, target.end)
    if rename:
        new = ".".join([*target.name.split(".")[:-1], statement.name(rename).rpartition(".")[2]])
        return Statement.of(f"CREATE TABLE `{new}` COPY `{target.name}`")
    replica = statement.find(r"AS\s++REPLICA\s++OF", target.end) if "REPLICA" in statement.outline.upper() else None
    return Statement.of(f"CREATE TABLE `{target.name}` COPY {statement.sql[replica.end() :]}") if replica else statement
