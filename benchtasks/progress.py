"""How slow work tells the user about itself, without knowing who listens."""

from __future__ import annotations


class Progress:
    """Ignores everything; the steps pass a subclass that logs and draws."""

    def update(
        self, text: str, done: float | None = None, total: float | None = None, unit: str = ""
    ) -> None:
        """Say how far the work is. Cheap, so call it freely. A `unit` of "B" prints sizes."""

    def note(self, text: str) -> None:
        """Say something that stays on the screen and in the event log."""


SILENT = Progress()
