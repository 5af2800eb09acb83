"""The `broker:` section of a config, and the secrets that it points to."""

import ssl
from pathlib import Path
from typing import Annotated, NoReturn
from urllib.parse import unquote, urlsplit

import msgspec

from askance.core.errors import AskanceError
from askance.core.units import Duration, Section

_PORTS = {"mqtt": 1883, "mqtts": 8883}


def check_url(url: str) -> None:
    # The URL may hold a password, so no message repeats it.
    try:
        parts = urlsplit(url)
        usable = parts.scheme in _PORTS and parts.hostname and parts.port != 0
        usable = usable and parts.path in ("", "/") and not (parts.query or parts.fragment)
    except ValueError:
        usable = False
    if not usable:
        raise AskanceError(
            "write the broker's address as mqtt://HOST[:PORT] or mqtts://HOST[:PORT]"
        )


class BrokerSettings(Section, frozen=True):
    url: Annotated[str, check_url]
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None  # None trusts the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None  # None: the key is in `cert_file`
    client_id: str | None = None
    keepalive_s: Duration = msgspec.field(default=Duration(20), name="keepalive")

    def __post_init__(self) -> None:
        check_url(self.url)
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise AskanceError("certificates are given, but mqtt:// has no TLS: write mqtts://")
        if self.key_file and not self.cert_file:
            raise AskanceError("key_file needs a cert_file")
        if self.password_file and not (self.username or urlsplit(self.url).username):
            raise AskanceError("password_file needs a username")
        if not 1 <= self.keepalive_s <= 3600:
            raise AskanceError("keepalive must be between 1s and 1h")

    def __repr__(self) -> str:
        return f"BrokerSettings({self.address!r})"

    @property
    def tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or _PORTS[parts.scheme]

    @property
    def address(self) -> str:
        """The URL without a name or password: the form to log."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def credentials(broker: BrokerSettings) -> tuple[str | None, str | None]:
    """The user name and the password."""
    parts = urlsplit(broker.url)
    username = broker.username or (parts.username and unquote(parts.username))
    if broker.password_file is None:
        return username, parts.password and unquote(parts.password)
    try:
        return username, broker.password_file.read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        raise AskanceError(f"cannot read the password_file: {_why(error)}") from None


def tls_context(broker: BrokerSettings) -> ssl.SSLContext | None:
    if not broker.tls:
        return None
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
    except OSError as error:
        raise AskanceError(f"cannot use the ca_file: {_why(error)}") from None
    if broker.cert_file:
        try:
            context.load_cert_chain(broker.cert_file, broker.key_file, _refuse_passphrase)
        except OSError as error:
            raise AskanceError(f"cannot use the cert_file and its key: {_why(error)}") from None
    return context


def check_secrets(broker: BrokerSettings) -> None:
    """Fails now if a password or certificate file would fail every connection."""
    credentials(broker)
    tls_context(broker)


def _why(error: OSError | UnicodeDecodeError) -> str:
    return "it is not UTF-8 text" if isinstance(error, UnicodeDecodeError) else str(error.strerror)


def _refuse_passphrase() -> NoReturn:
    # OpenSSL would otherwise wait for someone to type it.
    raise AskanceError("the client's key is encrypted: store it without a passphrase")
