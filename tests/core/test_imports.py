import grimp
import networkx as nx


def test_no_files_import_each_other():
    """Imports inside functions and those for type checking count too, and so do longer circles."""
    package = grimp.build_graph("monitor", cache_dir=None)
    imports = nx.DiGraph(
        {name: package.find_modules_directly_imported_by(name) for name in package.modules}
    )
    assert imports.has_edge("monitor.refresh", "monitor.ingest.loading")
    assert [files for files in nx.strongly_connected_components(imports) if len(files) > 1] == []
