"""The rules for imports that import-linter has no contract for. `make lint` runs this.

Imports under TYPE_CHECKING and inside functions count like any other.
"""

import graphlib
import sys
from collections.abc import Iterator

import grimp


def faults(graph: grimp.ImportGraph) -> Iterator[str]:
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        yield f"a circle of imports: {' -> '.join(reversed(error.args[1]))}; move what they share, or use a Protocol"
    for module in {"triggers", *graph.find_descendants("triggers")}:
        for other in imports[module]:
            for found in graph.get_import_details(importer=module, imported=other):
                if found["line_contents"].startswith(("from triggers", "import triggers")):
                    yield f"{module}:{found['line_number']}: use a relative import, so that the package can be renamed"


if __name__ == "__main__":
    sys.exit("\n".join(faults(grimp.build_graph("triggerer", "triggers", "sensors", cache_dir=None))) or 0)
