"""Sends to one receiver's URL through Apprise, and lets no part of that URL out."""

import logging
import re
import warnings

import apprise

from askance.adapters.notify_config import ReceiverSettings
from askance.core.errors import AskanceError
from askance_trainer.notify.wording import Notification

_LIBRARIES = ("apprise", "oauthlib", "requests", "requests_oauthlib", "urllib3")
_LONGEST_URL = 10_000
_HTTP_STATUS = re.compile(r"\berror=([1-5]\d\d)\b")


class DeliveryError(AskanceError):
    """Its text is safe to log."""


class Endpoint:
    """`label` is how messages name it, and `url` is for telling it from others."""

    def __init__(self, number: int, settings: ReceiverSettings) -> None:
        _silence_libraries()
        self.label = f"notify entry {number}"
        self.url = settings.url or self._read_url(settings)
        # With a limit on the whole call, Apprise would send from a pool of threads that slow
        # endpoints can fill. Each connection and each read still has its own limit.
        asset = apprise.AppriseAsset(service_timeout=0, async_mode=False)
        plugin = apprise.Apprise.instantiate(self.url, asset) if self.url else None
        self._apprise = apprise.Apprise(asset=asset)
        if plugin is None or not plugin.enabled or not self._apprise.add(plugin):
            raise AskanceError(
                f"{self.label}: Apprise cannot use this URL. Compare it with Apprise's page for "
                "that service, which also names any package that the service needs"
            )

    def send(self, notification: Notification) -> None:
        result = self._apprise.notify(
            notification.body,
            notification.title,
            apprise.NotifyType(notification.tone),
            body_format=apprise.NotifyFormat.TEXT,  # so it is escaped for HTML or Markdown
        )
        if not result:
            said = " ".join(entry.message for entry in result.logs())
            raise DeliveryError(f"{self.label}: {_cause(said)}")

    def _read_url(self, settings: ReceiverSettings) -> str:
        if settings.url_file is None:
            return ""
        try:
            with settings.url_file.open(encoding="utf-8-sig") as file:
                lines = file.read(_LONGEST_URL).strip().splitlines()
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise AskanceError(f"{self.label}: cannot read the url_file: {why}") from None
        if len(lines) != 1:
            raise AskanceError(f"{self.label}: the url_file must hold one URL, on one line")
        return lines[0]


def _cause(said: str) -> str:
    """In our own words, since Apprise's may quote the URL or the endpoint's answer."""
    if status := _HTTP_STATUS.search(said):
        return f"the endpoint answered with HTTP status {status[1]}"
    return "not delivered: the endpoint cannot be reached, is too slow, or refused the login"


def _silence_libraries() -> None:
    for name in _LIBRARIES:
        logger = logging.getLogger(name)
        logger.propagate, logger.handlers = False, [logging.NullHandler()]
    warnings.filterwarnings("ignore", module=r"urllib3\.")  # one of them names the host
