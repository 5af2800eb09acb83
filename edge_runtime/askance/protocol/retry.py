"""When to send something again."""

import math

_FIRST_WAIT_S = 2.0
_LONGEST_WAIT_S = 60.0


class Retry:
    """Due at once, then after waits that grow for as long as no answer comes."""

    def __init__(self) -> None:
        self.tries = 0
        self._due_at = -math.inf

    def due(self, now_s: float) -> bool:
        """True counts as a try."""
        if now_s < self._due_at:
            return False
        self.tries += 1
        self.postpone(now_s)
        return True

    def postpone(self, now_s: float) -> None:
        self._due_at = now_s + min(_FIRST_WAIT_S * 1.5 ** min(self.tries - 1, 16), _LONGEST_WAIT_S)

    def retry_now(self) -> None:
        self._due_at = -math.inf

    def reset(self) -> None:
        self.tries, self._due_at = 0, -math.inf
