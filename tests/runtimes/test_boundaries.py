"""What only a runtime and the compatibility layer may know."""

import ast
import pkgutil
import tomllib
from pathlib import Path

import pytest

import benchtasks
from benchtasks.runtimes import RUNTIMES

PACKAGE = Path(benchtasks.__file__).parent
REGISTRY = PACKAGE / "runtimes/__init__.py"
ALSO_IMPORTED_BY = {"executorch": ["steps/etdump_inspect.py"], "iree": ["compat/scripts.py"]}
FOLDERS = {name: type(runtime).__module__.split(".")[2] for name, runtime in RUNTIMES.items()}


@pytest.fixture(scope="module")
def nodes():
    return {path: list(ast.walk(ast.parse(path.read_text()))) for path in PACKAGE.rglob("*.py")}


def imported(node):
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "an import is relative"
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


@pytest.mark.parametrize("folder", FOLDERS.values())
def test_only_the_registry_imports_a_runtime_but_for_etdumps_and_a_script(folder, nodes):
    prefix = f"benchtasks.runtimes.{folder}."
    importers = {
        path
        for path, own in nodes.items()
        if any(f"{name}.".startswith(prefix) for node in own for name in imported(node))
        and not path.is_relative_to(PACKAGE / "runtimes" / folder)
    }
    assert importers == {REGISTRY, *(PACKAGE / name for name in ALSO_IMPORTED_BY.get(folder, ()))}


@pytest.mark.parametrize("name", ["litert", "onnxruntime"])
def test_no_shared_code_or_build_file_treats_a_runtime_apart(name, nodes):
    """Advice may mention one, but nothing has its bare name to branch on."""
    naming = {
        path.parent.name
        for path, own in nodes.items()
        if any(isinstance(node, ast.Constant) and node.value == name for node in own)
    }
    assert naming == {FOLDERS[name]}
    shared = ["pyproject.toml", "noxfile.py", "cmake/CMakeLists.txt", "cmake/harness/*"]
    files = [file for pattern in shared for file in PACKAGE.parent.glob(pattern)]
    assert [file.name for file in files if name in file.read_text().lower()] == []


def test_all_that_the_runtimes_share_has_a_layer():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())
    contracts = project["tool"]["importlinter"]["contracts"]
    (layers,) = (c["layers"] for c in contracts if c.get("containers") == ["benchtasks.runtimes"])
    layered = {name for layer in layers for name in layer.split(" | ")}
    modules = {module.name for module in pkgutil.iter_modules([str(REGISTRY.parent)])}
    assert modules - layered == set(FOLDERS.values())


def test_no_other_package_names_a_runtimes_options(nodes):
    options = [option for runtime in RUNTIMES.values() for option in runtime.OPTIONS]
    names = {name for option in options for name in (option.key, *option.flags)}
    found = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}: {node.value}"
        for path, own in nodes.items()
        if path.relative_to(PACKAGE).parts[0] not in ("runtimes", "compat")
        for node in own
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert not found


def test_a_runtime_lists_only_its_own_options_for_a_replay():
    for runtime in RUNTIMES.values():
        assert {*runtime.REPLAYED, *runtime.IN_RUNNER} <= {option.key for option in runtime.OPTIONS}
