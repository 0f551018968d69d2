"""No two source files import each other, directly or through others."""

import graphlib

import grimp


def test_there_is_no_import_cycle_between_files():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("semblant", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "semblant.library" in imports["semblant"]
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, which lists the modules
