"""No module imports itself through others, not even inside a function or for type checking."""

from graphlib import TopologicalSorter

import pytest


def test_there_is_no_import_cycle():
    graph = pytest.importorskip("grimp").build_graph("mpc_eval", "reference_models", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
