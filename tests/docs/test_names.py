"""The manual names only code that exists."""

import ast
import re
from collections import defaultdict

import pytest

from tests.runs import REPOSITORY_ROOT

PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
SOURCE_FILES = [
    file for name in ("jarua", "ml", "jobs", "pipelines", "dags") for file in (REPOSITORY_ROOT / name).rglob("*.py")
]


def list_defined_names(statements):
    """Return the names of the functions, classes and variables that `statements` define in their own scope."""
    names = set()
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            nodes = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            names |= {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
    return names


@pytest.fixture(scope="module")
def class_members():
    """The members of each class in the source, by class name."""
    members = defaultdict(set)
    for file in SOURCE_FILES:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ClassDef):
                members[node.name] |= list_defined_names(node.body)
    return members


def find_unknown_names(text, class_members):
    """Return the quoted modules, packages and `Class.member` names in `text` that the source lacks."""
    quoted = set(re.findall(r"`([^`\n]+)`", text))
    modules = {name for name in quoted if re.fullmatch(r"[\w/]+\.py", name)} - {"main.py", "bundle/main.py"}
    files = [str(file) for file in (*SOURCE_FILES, *REPOSITORY_ROOT.glob("[bst]*/*.py"))]
    packages = {name for name in quoted if re.fullmatch(r"(jarua|ml|pipelines|tests)/[\w/]+/", name)}
    members = (name.split(".") for name in quoted if re.fullmatch(r"[A-Z][a-z]\w+\.[a-z_]+", name))
    return (
        {name for name in modules if not any(file.endswith(f"/{name}") for file in files)}
        | {name for name in packages if not (REPOSITORY_ROOT / name).is_dir()}
        | {f"{class_name}.{member}" for class_name, member in members if member not in class_members[class_name]}
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_module_and_class_member_that_a_page_names_exists(page, class_members):
    assert find_unknown_names(page.read_text(), class_members) == set()


def test_a_member_of_another_class_and_a_missing_module_are_detected(class_members):
    unknown_names = {"Plan.dropout", "jarua/missing.py", "jarua/missing/"}
    text = " ".join(f"`{name}`" for name in (*unknown_names, "Plan.settings", "jarua/api.py", "jarua/cli/"))

    assert find_unknown_names(text, class_members) == unknown_names


def test_each_function_in_the_tables_of_equations_is_in_the_file_beside_it():
    rows = re.findall(r"\| `([\w/]+\.py)` \| (`.*) \|", (REPOSITORY_ROOT / "docs/method.md").read_text())
    assert len(rows) > 20
    for file, names in rows:
        tree = ast.parse((REPOSITORY_ROOT / file).read_text())
        bodies = (node.body for node in ast.walk(tree) if isinstance(node, ast.Module | ast.ClassDef))
        defined_names = set().union(*map(list_defined_names, bodies))
        attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
        defined_names |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
        assert set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", names)))) - defined_names == set(), file
