"""What only a runtime and the compatibility layer may know."""

import ast
from pathlib import Path

import benchtasks
from benchtasks.runtimes import RUNTIMES

PACKAGE = Path(benchtasks.__file__).parent


def test_no_other_package_names_a_runtimes_options():
    options = [option for runtime in RUNTIMES.values() for option in runtime.OPTIONS]
    names = {name for option in options for name in (option.key, *option.flags)}
    found = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}: {node.value}"
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] not in ("runtimes", "compat")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert not found


def test_a_runtime_lists_only_its_own_options_for_a_replay():
    for runtime in RUNTIMES.values():
        assert {*runtime.REPLAYED, *runtime.IN_RUNNER} <= {option.key for option in runtime.OPTIONS}
