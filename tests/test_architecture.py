"""Imports run one way."""

import ast
import graphlib
from pathlib import Path

import pbsvm

PACKAGE = Path(pbsvm.__file__).parent
# Each may import those before it.
FOLDERS = [
    *("runtime", "bounds", "data", "reports", "wrapping"),
    *("svm", "guards", "svm_bounds", "tuning", "held_out", "export"),
]
PUBLIC = [
    *("estimator", "plain_svc", "fitted_models", "predictions", "planning", "search", "certified"),
    *("scoring", "adaptation", "shipping", "comparison", "plotting"),
]
LAYERS = ["_typing", "_version", *FOLDERS, *PUBLIC, "_released"]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(module):
    """Wherever they stand, so also those in functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            if name.startswith("pbsvm"):
                name = name.removeprefix("pbsvm.")
                yield name if name in MODULES else name.rpartition(".")[0]


def layer(module):
    return module.split(".")[0]


def test_the_layers_are_the_whole_package():
    assert set(map(layer, MODULES)) == set(LAYERS)


def test_no_layer_imports_a_later_one():
    pairs = [(module, other) for module in MODULES for other in imports(module)]
    assert len(pairs) > 100
    assert [(a, b) for a, b in pairs if LAYERS.index(layer(b)) > LAYERS.index(layer(a))] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imports(module)) for module in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


def test_the_theorems_know_nothing_but_arrays():
    used = {layer(other) for name in MODULES if layer(name) == "bounds" for other in imports(name)}
    assert used == {"bounds", "_typing", "_version"}


def test_the_guards_are_called_through_one_door():
    outside = [module for module in MODULES if layer(module) != "guards"]
    assert {other for m in outside for other in imports(m) if layer(other) == "guards"} == {
        "guards"
    }


def test_the_tests_mirror_the_package():
    """Each test file is named after the module that it is about, and each folder has some."""
    root = Path(__file__).parent
    names = {
        ".".join([*path.relative_to(root).parts[:-1], path.stem.removeprefix("test_")])
        for path in root.rglob("test_*.py")
    }
    # These folders test the whole product, not one module.
    mirrored = {name for name in names if layer(name) not in ("validity", "inputs", "releases")}
    # A further file on one module adds a subject to the module's name.
    modules = {*MODULES, *(f"{module}.{module.split('.')[-1]}" for module in MODULES)}
    strays = {name for name in mirrored if not any(f"{name}_".startswith(f"{m}_") for m in modules)}
    assert strays == {"architecture", "docs"}
    assert set(FOLDERS) <= set(map(layer, mirrored))
