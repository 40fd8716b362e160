"""Reading the CLI's graph or the API's pages, and refusing one that has errors or is not whole."""

from typing import Any

from governance.codes import sources as codes
from governance.findings import InputError
from governance.sources.artifacts import COMPILATION_RESULT, GRAPH, recognise, require_kind
from governance.sources.dataform.actions import SECTIONS, CompiledGraph
from governance.sources.dataform.places import ProjectFiles
from governance.sources.dataform.unknown import KNOWN_FIELDS, fields_with_code
from governance.sources.json_fields import (
    Json,
    mapping,
    objects,
    platform,
    text,
)
from governance.sources.protection import listed


def read_graph(data: Any, name: str, places: ProjectFiles) -> CompiledGraph:
    # A list may start with the result itself, which is where the API tells of compile errors.
    objects_given: list[Json] = [each for each in listed(data) if isinstance(each, dict)]
    for each in objects_given:
        _refuse_errors(each, places)
    pages = [page for page in objects_given if recognise(page) == COMPILATION_RESULT]
    if pages:
        if pages[-1].get("nextPageToken"):
            raise _partial(name, "the last pages", "it ends with a nextPageToken", places)
        if any("error" in page for page in objects_given):
            raise _partial(name, "a page", "it holds an error from the API", places)
        return _from_api(pages, mapping(objects_given[0], "codeCompilationConfig"))
    require_kind(data, GRAPH, "a compiled Dataform graph")
    return _from_cli(data)


def _partial(name: str, missing: str, sign: str, places: ProjectFiles) -> InputError:
    message = f"{name} lacks {missing} of the compilation result: {sign}."
    remedy = "Save every page, as a JSON list, or give compilation_result instead of path."
    return InputError(codes.SOURCE_PARTIAL(message, remedy, at=places.graph))


def _from_cli(data: Json) -> CompiledGraph:
    settings = mapping(data, "projectConfig")
    graph = CompiledGraph(platform(settings, "warehouse"), settings)
    for key, value in data.items():
        if key in SECTIONS:
            for action in objects(data, key):
                graph.add(SECTIONS[key], action, action)
        elif key not in KNOWN_FIELDS:
            for member in listed(value):
                is_action = isinstance(member, dict) and ("target" in member or "fileName" in member)
                if is_action:
                    graph.add(key, member, {})
                elif fields_with_code({key: member}):
                    graph.add(key, {}, {})
    return graph


def _from_api(pages: list[Json], settings: Json) -> CompiledGraph:
    graph = CompiledGraph(settings={key: value for key, value in settings.items() if value}, is_from_api=True)
    for action in (action for page in pages for action in objects(page, "compilationResultActions")):
        known = [section for section in SECTIONS.values() if action.get(section) is not None]
        for section in known:
            graph.add(section, action, mapping(action, section))
        unknown = fields_with_code({key: value for key, value in action.items() if key not in known})
        # Google's client drops a kind that it does not know, and leaves only the target.
        if unknown or not known:
            graph.add(unknown[0] if unknown else "action", action, {})
    return graph


def _refuse_errors(page: Json, places: ProjectFiles) -> None:
    errors = objects(mapping(page, "graphErrors"), "compilationErrors") + objects(page, "compilationErrors")
    findings = [
        codes.COMPILE_ERROR(
            f"Dataform could not compile this: {text(error, 'message').strip().rstrip('.') or 'no reason is given'}.",
            "Fix it and compile again. A graph with errors lacks some tables, so none of it is used.",
            at=places.file(text(error, "fileName") or text(error, "path")),
        )
        for error in errors
    ]
    if findings:
        raise InputError(*findings)
