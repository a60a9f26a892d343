import re


def test_packages_import_only_from_those_above_them_in_the_docs(pytestconfig):
    root = pytestconfig.rootpath
    rows = re.findall(r"^\| (`.+?) \|", (root / "docs/development.md").read_text(), re.M)
    order = re.findall(r"\w+", " ".join(rows))
    assert set(order) == {path.parent.name for path in root.glob("robotd/*/__init__.py")}
    for path in root.glob("robotd/*/*.py"):
        imported = set(re.findall(r"from robotd\.(\w+)", path.read_text())) & set(order)
        assert imported <= set(order[: order.index(path.parent.name) + 1]), path
