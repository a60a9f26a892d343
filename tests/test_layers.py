import ast
import re


def imported(path):
    """The parts of robotd that a file imports, anywhere in it and in any form."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                yield from parts[1:2] if parts[0] == "robotd" else ()


def test_packages_import_only_from_those_above_them_in_the_docs(pytestconfig):
    root = pytestconfig.rootpath
    rows = re.findall(r"^\| (`.+?) \|", (root / "docs/development.md").read_text(), re.M)
    order = re.findall(r"\w+", " ".join(rows))
    assert set(order) == {path.parent.name for path in root.glob("robotd/*/__init__.py")}
    for path in set(root.glob("robotd/**/*.py")) - {root / "robotd/__main__.py"}:
        package = path.relative_to(root).parts[1]
        below = order[order.index(package) + 1 :] if package in order else order
        assert not set(imported(path)) & set(below), path
