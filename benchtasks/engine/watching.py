"""Reading a device's heat and clocks while a sustained run goes on."""

from __future__ import annotations

import time
from itertools import pairwise

from benchtasks.devices import conditions
from benchtasks.results.model import Conditions, Process, Reading

_LONGEST_GAP, _SHORTEST_GAP = 10.0, 1.0  # seconds between readings
_FEWEST_READINGS, _MOST_READINGS = 12, 720


class Watcher:
    """Reads the sensors now and then. `seconds` is how long the run is to last."""

    def __init__(self, sensors: conditions.Sensors, seconds: float) -> None:
        self._sensors = sensors
        gap = min(max(seconds / _FEWEST_READINGS, _SHORTEST_GAP), _LONGEST_GAP)
        self._due = self._gap = max(gap, seconds / _MOST_READINGS)
        self.readings: list[Reading] = []

    def reached(self, elapsed_s: float) -> None:
        """Hear how far the run has got, and take a reading if one is due."""
        if elapsed_s < self._due or not self._sensors.script:
            return
        asked = time.monotonic()
        now = self._sensors.read_gently()
        at_s = elapsed_s + time.monotonic() - asked
        self.readings.append(Reading(round(at_s, 3), now))
        self._due = at_s + self._gap


def date_throttling(process: Process) -> None:
    """Note in a sustained process when it was first seen to be held back."""
    if not (run := process.sustained):
        return
    first = Reading(0.0, process.before or Conditions())
    readings = [first, first, *run.readings, Reading(run.seconds, process.after or Conditions())]
    for earlier, later in pairwise(readings):
        if evidence := conditions.throttled_between(earlier.conditions, later.conditions):
            run.throttled, run.throttled_at_s = evidence, later.at_s
            return
