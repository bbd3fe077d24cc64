"""The script through which `cmake.Project` uses scikit-build-core.

That library prints to the terminal and can't be interrupted, so it gets a process of its own.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from scikit_build_core.cmake import CMake, CMaker
from scikit_build_core.errors import CMakeConfigError, CMakeNotFoundError, FailedLiveProcessError
from scikit_build_core.program_search import best_program, get_ninja_programs


def _ninja(named: str | None) -> str:
    if named:
        found = shutil.which(named)
    else:
        program = best_program(get_ninja_programs(), version=None)
        found = str(program.path) if program else None
    return found or sys.exit(f"error: {named or 'ninja'} is not a program here")


def _answer(maker: CMaker) -> dict[str, Any]:
    index = maker.file_api
    if index is None or index.reply.codemodel_v2 is None:
        sys.exit("error: CMake's File API gave no reply")
    targets = index.reply.codemodel_v2.configurations[0].targets
    toolchains = index.reply.toolchains_v1.toolchains if index.reply.toolchains_v1 else []
    compiler = next((each.compiler for each in toolchains if each.language == "CXX"), None)
    return {
        "outputs": {each.name: str(each.artifacts[0].path) for each in targets if each.artifacts},
        "compiler": f"{compiler.id} {compiler.version}" if compiler else None,
    }


def main(order: dict[str, Any]) -> None:
    cmake = CMake.default_search(env={"CMAKE_EXECUTABLE": order["cmake"]})
    maker = CMaker(cmake, Path(order["source"]), Path(order["build_dir"]), build_type="")
    ninja = _ninja(order["ninja"])
    # A project may run `cmake -G Ninja` itself, which looks for Ninja on PATH alone.
    (tools := maker.build_dir / "benchtasks-tools").mkdir(exist_ok=True)
    (tools / "ninja").unlink(missing_ok=True)
    (tools / "ninja").symlink_to(ninja)
    maker.env["PATH"] = f"{tools}{os.pathsep}{maker.env.get('PATH', os.defpath)}"
    # CMaker drops the CMake cache when another Python environment made it.
    if not order["target"] or not (maker.build_dir / "CMakeCache.txt").exists():
        ours = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}", "--no-warn-unused-cli"]
        maker.configure(cmake_args=[*ours, *order["arguments"]])
        Path(order["answer"]).write_text(json.dumps(_answer(maker)))
    if order["target"]:
        maker.build(order["build_arguments"], targets=[order["target"]])


if __name__ == "__main__":
    try:
        main(json.loads(sys.argv[1]))
    except FailedLiveProcessError:
        sys.exit(1)
    except (CMakeConfigError, CMakeNotFoundError, OSError) as error:
        sys.exit(f"error: {error}")
