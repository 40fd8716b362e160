"""What a template may do, judged by its text and that of every macro that it can reach."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from governance.reach import reachable
from governance.sources.dbt.node import depends_on
from governance.sources.dbt.syntax import JINJA, dotted
from governance.sources.json_fields import Json, text
from governance.sql.templates import GAP, Effect, effects

BUILT_IN = ("dbt_bigquery", "dbt")
CONTEXT = frozenset(
    {"ref", "source", "var", "env_var", "config", "log", "print", "return", "is_incremental", "run_query", "statement"}
    | {"this", "target", "model", "adapter", "api", "exceptions", "modules", "flags", "graph", "run_started_at"}
    | {"range", "dict", "list", "set", "zip", "tojson", "fromjson", "toyaml", "fromyaml", "local_md5", "function"}
)
"""What dbt gives every template."""

_KEYWORDS = frozenset(("if", "elif", "else", "and", "or", "not", "in", "is", "do"))
EXECUTING = frozenset(("run_query", "statement", "adapter.execute", "adapter.add_query"))
_MOVING = frozenset(
    {f"adapter.{name}" for name in ("copy_table", "rename_relation", "load_dataframe", "upload_file")}
    | {"render", "context"}  # These can run any template or macro.
)
_OWN_QUERY = frozenset(("model.compiled_code", "model.compiled_sql", "compiled_sql"))
_OF_THE_RUN = frozenset(
    {"flags", "results", "schemas", "database_schemas", "selected_resources", "invocation_args_dict"}
    | {"invocation_id", "run_started_at", "modules", "adapter.get_relation", "adapter.get_columns_in_relation"}
)


class Behaviour(NamedTuple):
    effect: Effect = Effect.NONE
    executes: bool = False
    """It runs SQL while it is rendered, which then is in no compiled code."""
    varies: bool = False
    """What it gives can differ from one run to the next."""

    @property
    def may_copy(self) -> bool:
        return self.effect == Effect.COPIES


class Outline(NamedTuple):
    own: Behaviour
    """Without the macros that it calls."""
    macros: tuple[str, ...] = ()
    calls_unknown: bool = False


class Macros:
    """Macros go by their ids, such as macro.shop.back_up."""

    def __init__(self, macros: Mapping[str, Json], project: str) -> None:
        self.project = project
        self.all = macros
        self._outlines: dict[str, Outline] = {}
        self._templates: dict[tuple[str, str], Outline] = {}
        self._behaviours: dict[str, Behaviour] = {}

    def source(self, macro: str) -> str:
        return text(self.all[macro], "macro_sql")

    def named(self, name: str, package: str) -> list[str]:
        """The macros that this name, with or without its package, can mean. The likeliest comes first."""
        prefix, _, name = name.rpartition(".")
        packages = {"": (package, self.project, *BUILT_IN), "dbt": BUILT_IN}.get(prefix, (prefix,))
        return [each for each in dict.fromkeys(f"macro.{each}.{name}" for each in packages) if each in self.all]

    def dispatched(self, name: str, package: str) -> list[str]:
        found = []
        for packages in ((self.project,), (package,), BUILT_IN):
            ids = (f"macro.{each}.{adapter}__{name}" for each in packages for adapter in ("bigquery", "default"))
            found += [each for each in ids if each in self.all][:1]
        return list(dict.fromkeys(found))

    def called(self, call: nodes.Call, package: str) -> list[str]:
        match call.node:
            case nodes.Call(args=[nodes.Const(value=str(name)), *_]) if dotted(call.node.node) == "adapter.dispatch":
                return self.dispatched(name, package)
        return self.named(dotted(call.node), package)

    def reached_from(self, macros: Iterable[str]) -> set[str]:
        known = (macro for macro in macros if macro in self.all)
        return set(reachable(known, lambda macro: self._outline(macro).macros))

    def custom_reached_from(self, macros: Iterable[str]) -> list[str]:
        """Less dbt's own, in order of id."""
        return sorted(each for each in self.reached_from(macros) if package_of(each) not in BUILT_IN)

    def behaviour(self, macro: str) -> Behaviour:
        if macro not in self._behaviours:
            self._behaviours[macro] = self.own_behaviour(self.reached_from([macro]))
        return self._behaviours[macro]

    def own_behaviour(self, macros: Iterable[str]) -> Behaviour:
        return together(self._outline(macro).own for macro in macros)

    def _outline(self, macro: str) -> Outline:
        if macro not in self._outlines:
            outline = self.outline(self.source(macro), package_of(macro))
            listed = (each for each in depends_on(self.all[macro], "macros") if each in self.all)
            self._outlines[macro] = outline._replace(macros=(*outline.macros, *listed))
        return self._outlines[macro]

    def outline(self, template: str, package: str) -> Outline:
        if (template, package) not in self._templates:
            self._templates[template, package] = self._lexed(template, package)
        return self._templates[template, package]

    def _lexed(self, template: str, package: str) -> Outline:
        try:
            tokens = [(kind, value) for _, kind, value in JINJA.lex(template) if kind != "whitespace"]
        except TemplateSyntaxError:
            return Outline(Behaviour(Effect.COPIES, executes=True))
        names: set[str] = set()
        macros: list[str] = []
        calls_unknown = False
        for name, is_called, argument in _names(tokens):
            names |= {name, name.partition(".")[0]}
            found = self.dispatched(argument, package) if name == "adapter.dispatch" else self.named(name, package)
            macros += found
            calls_unknown |= is_called and not found and name.partition(".")[0] not in CONTEXT
        effect = Effect.COPIES if names & _MOVING else effects("".join(map(_as_sql, tokens)))
        if names & _OWN_QUERY:
            effect |= Effect.READS
        own = Behaviour(effect, bool(names & EXECUTING), bool(names & _OF_THE_RUN))
        return Outline(own, tuple(dict.fromkeys(macros)), calls_unknown)


def together(behaviours: Iterable[Behaviour]) -> Behaviour:
    """One macro may give the INSERT, and another the SELECT."""
    effect, executes, varies = Behaviour()
    for each in behaviours:
        effect |= each.effect
        executes |= each.executes
        varies |= each.varies
    return Behaviour(effect, executes, varies)


def package_of(macro: str) -> str:
    return macro.partition(".")[2].rpartition(".")[0]


def name_of(macro: str) -> str:
    return macro.rpartition(".")[2]


def _names(tokens: list[tuple[str, str]]) -> Iterator[tuple[str, bool, str]]:
    """Each variable with its first attribute, whether it is called, and any text that the call starts with."""
    values = ["", *(value for _, value in tokens), *[""] * 6]
    for index, (kind, value) in enumerate(tokens, 1):
        if kind != "name" or value in _KEYWORDS or values[index - 1] in (".", "|", "is") or values[index + 1] == "=":
            continue
        end = index + (3 if values[index + 1] == "." else 1)
        argument = values[end + 3] if values[end + 2] == "=" else values[end + 1]
        yield "".join(values[index:end]), values[end] == "(", argument.strip("'\"")


def _as_sql(token: tuple[str, str]) -> str:
    kind, value = token
    if kind == "string":
        return " " + value[1:-1].replace("\\n", " ").replace("\\t", " ") + " "
    if kind == "operator" and value in ("~", "+"):
        return GAP
    return {"data": value, "variable_begin": GAP, "block_begin": " ", "block_end": " "}.get(kind, "")
