"""The package is laid out as docs/architecture.md says."""

import ast
import re
from graphlib import TopologicalSorter

from reference import ROOT


def test_imports_follow_the_architecture_page():
    layers = re.findall(
        r"(?m)^\| `(\w+)/`", (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    )
    folders = {path.parent.name for path in (ROOT / "gbranknet").glob("*/__init__.py")}
    assert set(layers) == folders
    for depth, layer in enumerate(layers):
        for path in (ROOT / "gbranknet" / layer).rglob("*.py"):
            imported = set(re.findall(r"from gbranknet\.(\w+)", path.read_text(encoding="utf-8")))
            assert not imported & set(layers[depth + 1 :]), path


MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in (ROOT / "gbranknet").rglob("*.py")
}


def imported_by(tree):
    """Whole dotted names, from imports at any depth."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def test_no_imports_go_in_a_circle():
    def module_of(name):
        return name if name in MODULES else name.rpartition(".")[0]

    graph = {name: set(map(module_of, imported_by(tree))) for name, tree in MODULES.items()}
    assert set(MODULES) <= set(TopologicalSorter(graph).static_order())


def test_only_one_module_imports_private_names():
    users = {
        module
        for module, tree in MODULES.items()
        for name in imported_by(tree)
        if re.search(r"\._(?!_)", name)
    }
    assert users == {"gbranknet.internals"}


def test_the_library_names_no_command_line_option():
    assert not [
        (module, node.value)
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if not module.startswith("gbranknet.cli") and isinstance(node, ast.Constant)
        if re.search(r"(?<![\w-])--[a-z]", str(node.value))
    ]


def test_the_tests_mirror_the_folders():
    tested = {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")}
    assert tested == {path.parent.name for path in (ROOT / "gbranknet").glob("*/__init__.py")}
