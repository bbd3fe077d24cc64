"""Tiny real programs, libraries and wheels to build with."""

import os
import subprocess
import zipfile

from benchtasks.progress import Progress


class Listener(Progress):
    def __init__(self):
        self.updates, self.notes = [], []

    def update(self, text, done=None, total=None, unit=""):
        self.updates.append((text, done, total, unit))

    def note(self, text):
        self.notes.append(text)


def compile_c(output, code, *flags, compiler="cc"):
    output.parent.mkdir(parents=True, exist_ok=True)
    argv = [compiler, "-x", "c", "-", "-x", "none", "-o", output, *flags]
    subprocess.run(argv, input=code, text=True, check=True)
    return output


def library(output, code, *flags):
    return compile_c(output, code, "-shared", "-fPIC", f"-Wl,-soname,{output.name}", *flags)


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def make_wheel(folder, name, version, files, tag="py3-none-any"):
    """It depends on a package that doesn't exist, so fetching its dependencies would fail."""
    folder.mkdir(exist_ok=True)
    path, info = folder / f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        metadata = (
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Dist: absent\n"
        )
        archive.writestr(f"{info}/METADATA", metadata)
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        for inner, file in files.items():
            archive.write(file, inner)
    return path


def use_only(monkeypatch, **settings):
    """Cut pip off from this machine's indexes."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    for name, value in {"PIP_CONFIG_FILE": os.devnull, "no_proxy": "*", **settings}.items():
        monkeypatch.setenv(name, str(value))


def path_of(bundle, name=None):
    return next(file.path for file in bundle.tree.files if file.name == (name or bundle.executable))


def output_of(bundle):
    program = path_of(bundle)
    env = {"LD_LIBRARY_PATH": os.path.dirname(program)}
    return subprocess.run([program], env=env, capture_output=True, text=True).stdout.strip()


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}
