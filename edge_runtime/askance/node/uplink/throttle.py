"""Limits how often a device sends its status."""

import math

HEARTBEAT_S = 30.0
_GAP_S = 1.0


class StatusThrottle:
    """An urgent change goes at once, any other within a second, and else there is a heartbeat."""

    def __init__(self) -> None:
        self._sent: tuple[object, object] = (None, None)
        self._sent_at = -math.inf

    def restart(self) -> None:
        self._sent_at = -math.inf

    def due(self, urgent: object, routine: object, now_s: float) -> bool:
        gap_s = HEARTBEAT_S if routine == self._sent[1] else _GAP_S
        if urgent == self._sent[0] and now_s - self._sent_at < gap_s:
            return False
        self._sent, self._sent_at = (urgent, routine), now_s
        return True
