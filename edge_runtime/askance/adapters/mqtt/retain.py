"""Finds out that a broker takes no retained messages.

MQTT 3.1.1 has no way to say so. The broker refuses or hangs up on a client whose will is retained,
or hangs up when it is sent a retained message.
"""

_STRIKES = 2  # one could be a broker that restarted at an unlucky moment


class RetainSupport:
    """After two refusals in a row, one connection goes without the retain flag.

    The next asks again, so that a broker which has been reconfigured retains once more.
    """

    def __init__(self) -> None:
        self._strikes = 0

    @property
    def is_expected(self) -> bool:
        return self._strikes < _STRIKES

    def connection_ended(self, *, refused: bool) -> None:
        self._strikes = self._strikes + 1 if refused else 0
