"""Fill the templates in resources/handoff."""

import ast
import functools
from importlib import resources
from typing import NamedTuple

import jinja2

from workbench.records.report.usage import file_slot
from workbench.stages.handoff import literals

_FOLDER = resources.files("workbench.resources") / "handoff"


def render(name: str, /, **values: object) -> str:
    """Nothing is escaped unasked: a template passes each value through `py`, `cs`, `cpp`, `md` or `code`."""
    return _environment().get_template(name).render(values)


def static_text(name: str) -> str:
    """A file that is the same in every output, by its name there."""
    return (_FOLDER / "static" / name.rpartition("/")[2]).read_text(encoding="utf-8")


class _SharedCode(NamedTuple):
    imports: list[str]
    body: str


def _shared_code(module: str) -> _SharedCode:
    """A module of the app with those that it imports, for a program that prepares its input as the app does."""
    package, _, name = module.rpartition(".")
    source = (resources.files(package) / f"{name}.py").read_text(encoding="utf-8")
    statements = [each for each in ast.parse(source).body if isinstance(each, ast.Import | ast.ImportFrom)]
    imports, bodies = [], []
    for statement in statements:
        if isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("workbench."):
            inner = _shared_code(str(statement.module))
            imports += inner.imports
            bodies.append(inner.body)
        else:
            imports.append(ast.unparse(statement))
    bodies.append("\n".join(source.splitlines()[statements[-1].end_lineno :]).strip())
    return _SharedCode(list(dict.fromkeys(imports)), "\n\n\n".join(bodies))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _FOLDER.joinpath(*name.split("/")).read_text(encoding="utf-8")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "py": literals.python,
        "repr": repr,
        "cs": literals.csharp,
        "cpp": literals.cpp,
        "md": literals.markdown,
        "code": literals.code_span,
        "file": file_slot,
    }
    environment.globals["shared_code"] = _shared_code
    return environment
