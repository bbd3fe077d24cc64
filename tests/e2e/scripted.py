"""A shell script in executor_runner's place, for what a real runner can't be made to do."""

import re

from tests.devices.watching import eventually

TEMPLATE = """#!/bin/sh
count=1 model= output=
for word; do
  case $word in
  --num_executions=*) count=${{word#*=}} ;;
  --model_path=*) model=${{word#*=}} ;;
  --output_file=*) output=${{word#*=}} ;;
  trial) exit 1 ;;
  esac
done
say() {{ echo "I 00:00:00.000001 executorch:executor_runner.cpp:1] $*" >&2; }}
ms={ms}
if [ -n "$output" ]; then head -c 16 /dev/zero >"$output-0.bin"; else {before}; fi
say "Model loaded in 1.500000 ms."
i=0
while [ $((i += 1)) -le "$count" ]; do
  [ -n "$output" ] || {{ {each}; }}
  say "Iteration $i of $count: $ms ms"
done
say "Model executed successfully $count time(s) in 1.000000 ms."
say "1 outputs: "
"""


def runner(folder, ms="2.000000", before=":", each=":"):
    """For add.pte. In a measured process, `before` runs once and `each` before iteration $i."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "scripted_runner"
    path.write_text(TEMPLATE.format(ms=ms, before=before, each=each))
    path.chmod(0o755)
    return path


def hanging(folder):
    """It creates /data/local/tmp/started and never ends, unless /data/local/tmp/calm is there."""
    wait = "[ -e /data/local/tmp/calm ] || { : >/data/local/tmp/started; sleep 987; }"
    return runner(folder, before=wait)


def all_gone(rig):
    """Wait for the runners and lease holders on a rig device to end: dying takes a moment."""
    eventually(lambda: not re.search("sleep 987|holder=", rig.shell(0, "ps -A -o args")))


def stored(rig, device=0):
    """The names of the files in a rig device's store."""
    store = rig.data(device) / "local/tmp/benchtasks"
    return sorted(path.name for path in store.glob("*/*"))
