"""The least that a runtime can be. Run this file as the `benchtasks` command that has it."""

import os
import sys

from msgspec.structs import replace

from benchtasks import cli, options
from benchtasks.build import prebuilt
from benchtasks.devices.base import Command
from benchtasks.options import Option
from benchtasks.runtimes import RUNTIMES, failures
from benchtasks.runtimes.base import Model, Reader, Runtime, Tool
from benchtasks.runtimes.formats import modelfile

PROGRAM = os.path.join(os.path.dirname(__file__), "toy_runner.sh")


class Toy(Runtime):
    NAME = "toy"
    SUFFIXES = (".toy",)
    OPTIONS = (
        Option("laps", ("--laps",), options.integer(1, 9), "N", "laps per inference", "axis"),
    )
    REPLAYED = ("laps",)

    def read_model(self, path, settings):
        with modelfile.mapped(path) as data:
            if not data[:].strip().isdigit():
                raise modelfile.foreign(path, data, "a toy model")
        name = os.path.basename(path)
        return Model(files={name: path}, entry=name, backends=("wood",))

    def runner(self, settings, target, traced, installed):
        return prebuilt.supplied(replace(settings, runner=settings.runner or PROGRAM), target, ())

    def tool(self, bundle):
        return ToyTool()


class ToyTool(Tool):
    def command(self, job):
        count, laps = job.warmup + job.iterations, job.settings.extra.get("laps", 1)
        return Command(argv=(job.executable, job.model_path, str(count), str(laps)))

    def reader(self, job):
        return ToyReader(job)


class ToyReader(Reader):
    def __init__(self, job):
        super().__init__(job)
        self.times = []

    def line(self, stream, text):
        if text.startswith("took "):
            self.times.append(float(text.split()[1]))
        return len(self.times)

    def finish(self, ended):
        if ended.status != 0 or len(self.times) != self.total:
            raise failures.diagnose(ended, len(self.times), self.total)
        return self.process(self.times, ended), []


if __name__ == "__main__":
    RUNTIMES[Toy.NAME] = Toy()
    sys.exit(cli.main())
