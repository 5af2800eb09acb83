"""Why a connection failed, in words that say what to change."""

import socket
import ssl

from askance.adapters.broker import BrokerSettings

_STRICT = "Python 3.13 and later hold certificates strictly to RFC 5280"
_REISSUE_AUTHORITY = (
    f"{_STRICT}. Issue broker.ca_file again from the same key, with the same subject: "
    "openssl req -new -x509 -key ca.key -days 3650 -out ca.crt "
    "-addext keyUsage=critical,keyCertSign,cRLSign"
)
_REISSUE_WITH_IDENTIFIERS = (
    f"{_STRICT}. Issue the broker's certificate again with authorityKeyIdentifier=keyid, "
    "and its authority's with subjectKeyIdentifier=hash"
)
# By OpenSSL's X509_V_ERR numbers. Its strict checks have those from 78 to 94, apart from 79.
_CERTIFICATE_ADVICE = {
    **dict.fromkeys(
        (2, 18, 19, 20, 21), "broker.ca_file must hold the authority that signed this certificate"
    ),
    **dict.fromkeys((9, 10), "check this machine's clock, and the dates of the certificates"),
    **dict.fromkeys((62, 64), "the host name in broker.url must be among its subjectAltName"),
    **dict.fromkeys(
        (78, *range(80, 95)), f"{_STRICT}. Issue the certificate again without that flaw"
    ),
    **dict.fromkeys((85, 86), _REISSUE_WITH_IDENTIFIERS),
    **dict.fromkeys((89, 92), _REISSUE_AUTHORITY),
}


def cause_of_error(error: Exception, broker: BrokerSettings) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = _CERTIFICATE_ADVICE.get(error.verify_code, "check it and broker.ca_file")
        return f"its certificate was not accepted ({error.verify_message.rstrip('.')}); {advice}"
    if isinstance(error, ssl.SSLError) or (broker.tls and isinstance(error, ConnectionResetError)):
        return f"the TLS handshake failed ({error}); check that this port uses TLS"
    if isinstance(error, socket.gaierror):
        return "the host name is not known"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused; check that a broker is running on that port"
    if isinstance(error, TimeoutError):
        return "no answer"
    return str(error)


def cause_of_refusal(reason: str) -> str:
    advice = "; check broker.username and broker.password_file"
    about_login = reason in ("Not authorized", "Bad user name or password")
    return f"it refused the connection: {reason.lower()}{advice if about_login else ''}"


def cause_of_early_hang_up(broker: BrokerSettings) -> str:
    if broker.tls:
        return "it hung up after the TLS handshake; it may want another client certificate"
    return "it hung up without answering; if this port uses TLS, write mqtts://"
