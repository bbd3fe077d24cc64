"""A user's files, and the numbers that a run of them must give."""

import os
import random
import shutil

import pytest

from benchtasks.devices import transfer
from benchtasks.results import journal
from tests.e2e.command import MODELS
from tests.standins import checkout

WARMUP, ITERATIONS = 1, 4


class Project:
    """A checkout with witness.c, two models, an input, and a file to bundle with the runner."""

    def __init__(self, folder):
        self.folder = folder
        self.source = checkout.make_checkout(folder)
        shutil.copy(os.path.join(os.path.dirname(__file__), "witness.c"), self.source / "kernels")
        self.models = [folder / "a.pte", folder / "b.pte"]
        self.input, self.ballast = folder / "input.bin", folder / "ballast"
        self.optional = self.source / "kernels/optional.c"
        self.reset()

    def reset(self):
        self.option = 0
        self.set_work(100)
        self.optional.unlink(missing_ok=True)
        for number, model in enumerate(self.models):
            shutil.copyfile(MODELS / "conv_xnnpack.pte", model)
            self.edit(model, number)
        shutil.copyfile(MODELS / "conv_xnnpack.input0.bin", self.input)
        # Large enough to be hashed as it lands.
        self.ballast.write_bytes(random.Random(0).randbytes(transfer.STRIDE + 1))
        self._ballast_sum = sum(self.ballast.read_bytes())

    def set_work(self, work, backdated=False):
        header = self.source / "kernels/kernel.h"
        before = header.stat()
        checkout.set_work(self.source, work)
        self.work = work
        if backdated:
            os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))

    def edit(self, path, byte, backdated=False):
        """Replace the last byte in place."""
        before, data = path.stat(), path.read_bytes()
        path.write_bytes(data[:-1] + bytes([byte]))
        if path == self.ballast:
            self._ballast_sum += byte - data[-1]
        if backdated:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def toggle_optional_source(self):
        if self.optional.exists():
            self.optional.unlink()
        else:
            self.optional.write_text("int optional_source = 100003;\n")

    def arguments(self):
        return [
            *("--source", self.source, "--input", self.input, "--extra-file", self.ballast),
            *("--warmup", WARMUP, "--iterations", ITERATIONS),
            *(["-D", f"CMAKE_C_FLAGS=-DOPTION={self.option}"] if self.option else []),
        ]

    def timings(self, model):
        """What witness.c reports if everything that reached the device is up to date."""
        fingerprint = 1009 * self.work + 10007 * self.option + 100003 * self.optional.exists()
        fingerprint += self._ballast_sum + sum(self.input.read_bytes())
        fingerprint += sum((self.folder / model).read_bytes())
        return [i + 1 + fingerprint % 10**6 / 10**6 for i in range(WARMUP + ITERATIONS)]

    def checked(self, folder):
        """A run's result, which must load and hold no wrong number."""
        result = journal.load(folder)
        for case in result.cases:
            expected = self.timings(case.model.name)
            for process in case.processes:
                found = [*process.warmup_ms, *process.samples_ms]
                assert found == pytest.approx(expected, abs=1e-7, rel=0), (found, expected)
            if case.status == "ok":
                assert case.stats.count == ITERATIONS * len(case.processes)
                assert case.stats.min_ms == pytest.approx(expected[WARMUP], abs=1e-7, rel=0)
            else:
                assert case.stats is None
        return result
