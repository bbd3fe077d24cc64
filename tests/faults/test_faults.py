"""Faults at seeded points of every step. docs/faults.md says how to run more of them."""

import collections
import itertools
import os
import random

from tests.faults.driver import STEPS, Driver
from tests.faults.faults import FAULTS

QUICK = (
    ("configure", "four-runs"),
    ("build-runner", "SIGKILL"),
    ("opening", "corrupt-memo"),
    ("push", "full-device"),
    ("push", "unplugged"),
    ("warmup", "runner-hang"),
    ("warmup", "server-killed"),
    ("bench", "swapped"),
    ("opening", "listed-twice"),
    ("bench", "corrupt-store"),
    ("bench", "full-results"),
    ("bench", "SIGTERM-nox"),
    ("compare", "lease-lost"),
    ("etdump-inspect", "SIGINT"),
    ("closing", "SIGKILL-nox"),
)


def schedule(seed):
    """With BENCHTASKS_FAULTS=N, N trials: every fault in every step, shuffled, over and over."""
    if not (count := os.environ.get("BENCHTASKS_FAULTS")):
        return QUICK
    only = os.environ.get("BENCHTASKS_FAULTS_ONLY", "")  # such as SIG
    pairs = list(itertools.product(STEPS, (name for name in FAULTS if name.startswith(only))))
    random.Random(seed).shuffle(pairs)
    return itertools.islice(itertools.cycle(pairs), int(count))


def test_a_fault_in_any_step_costs_no_result_and_needs_no_clean_up(world, subtests):
    seed = os.environ.get("BENCHTASKS_FAULTS_SEED", "0")
    driver, landings = Driver(world), collections.Counter()
    for number, (step, fault) in enumerate(schedule(seed)):
        with subtests.test(number=number, step=step, fault=fault):
            rng = random.Random(f"{seed} {number}")
            landed, at_its_end, ending = driver.trial(step, fault, rng)
            where = f"{'at the end of' if at_its_end else 'inside'} {landed}"
            print(f"\n{number:4} {fault:16} {where:26} {ending}", flush=True)
            landings[where] += 1
            assert landed == step
        world.stop_runs()
        world.empty(world.results)
    print("\nLanded:", dict(sorted(landings.items())))
