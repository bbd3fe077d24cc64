"""Requests made from the text of an experiment file."""

import textwrap

import pytest

from benchtasks.errors import BenchError
from benchtasks.request import arguments, cases
from benchtasks.request.compose import compose


class Study:
    """The file lies in `folder`, and the command is typed in `cwd`."""

    def __init__(self, root):
        self.folder, self.cwd = root / "study", root / "cwd"
        self.folder.mkdir()
        self.cwd.mkdir()
        self.file = self.folder / "e.yaml"

    def load(self, text, *words):
        self.file.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        given = arguments.parse(["--config", str(self.file), *words], self.cwd)
        return compose(given, self.cwd, {})

    def labels(self, text, *words, device="local"):
        request = self.load(text, *words)
        kept = (
            c
            for c in cases.expand(request)
            if not cases.Exclusions(request.exclude).match(c, device)
        )
        return [case.label for case in kept]

    def refusal(self, text, *words):
        with pytest.raises(BenchError) as caught:
            cases.expand(self.load(text, *words))
        return str(caught.value).replace(f"{self.folder}/", "")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
