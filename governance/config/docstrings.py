"""An attribute's docstring as its help in the JSON Schema. Pydantic's own option reads them all at every start."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel


def describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    sections = [each for each in model.__mro__ if issubclass(each, BaseModel) and each is not BaseModel]
    for section in reversed(sections):
        for name, text in _docstrings(section).items():
            field = model.model_fields.get(name)
            if field and (field.alias or name) in schema["properties"]:
                schema["properties"][field.alias or name]["description"] = text


def _docstrings(section: type) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(section)).body
    found = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found
