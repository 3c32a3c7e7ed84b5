"""No module imports itself by way of others, not even inside a function or for a type."""

from graphlib import CycleError, TopologicalSorter

import grimp


def circle(*packages):
    graph = grimp.build_graph(*packages, cache_dir=None)
    try:
        TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules}).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_there_is_no_import_circle():
    assert circle("pbrl_tui", "pbrl_dsl") == []


def test_a_circle_through_a_late_import_is_found(tmp_path, monkeypatch):
    (tmp_path / "knot").mkdir()
    (tmp_path / "knot/__init__.py").write_text("from knot import inner\n")
    (tmp_path / "knot/inner.py").write_text("def late():\n    import knot\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(circle("knot")) == {"knot", "knot.inner"}
