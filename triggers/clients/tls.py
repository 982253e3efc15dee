"""TLS settings from a connection's extras. Certificates and host names are verified unless `verify` is false."""

import asyncio
import os
import ssl
from collections.abc import Mapping
from typing import Any

from triggerer import Connection, UsageError
from triggerer.sdk import is_local

from .extras import read_switch, switch

#: The extras that are read here.
TLS_EXTRAS = ("verify", "cert", "key")


def refuse_clear_secret(connection: Connection, host: str | None, for_tls: str, extra: str = "ssl") -> None:
    """Call this before a secret is sent without TLS, in a protocol whose server cannot be asked whether it has any."""
    if not is_local(host) and switch(connection, extra, True):
        raise UsageError(
            f"the connection {connection.conn_id!r} would send its credentials to {host} in the clear; "
            f"for TLS, {for_tls}, or to allow that, set its extra {extra}=false"
        )


async def tls_context(extra: Mapping[str, Any], variable: str = "") -> ssl.SSLContext:
    """A client's context. Make it once for each shared client, since it reads files.

    `verify` is true, false, or the path of a CA file or folder. `cert` is the path of a client certificate, and `key`
    that of its key if it is in another file. `variable` names one whose path stands in for the system's authorities.
    """
    verify = read_switch(extra.get("verify"))
    return await asyncio.to_thread(_context, verify, variable, extra.get("cert"), extra.get("key"))


def _context(verify: bool | str | None, variable: str, cert: Any, key: str | None) -> ssl.SSLContext:
    if verify is False:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif isinstance(verify, str):
        context = trusting(verify)
    elif variable:
        context = trusting(os.environ[variable], f"{variable} must be")
    else:
        context = as_curl_verifies(ssl.create_default_context())
    if cert:
        cert, key = cert if isinstance(cert, list | tuple) else (cert, key)
        try:
            # With no password given, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(cert, key or None, password="")
        except OSError as error:
            raise UsageError(
                f"the client certificate {cert!r} or its key cannot be read ({error}); both must be unencrypted PEM"
            ) from None
    return context


def as_curl_verifies(context: ssl.SSLContext) -> ssl.SSLContext:
    """The same rules on every Python. Since 3.13 its default refuses many private authorities for their form alone,
    and before that it refused a trusted authority that is no root."""
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def trusting(path: str, rule: str = "verify must be true, false or") -> ssl.SSLContext:
    """A context that trusts only the authorities in a file or folder. `rule` starts the error for a wrong path."""
    try:
        if os.path.isdir(path):
            return as_curl_verifies(ssl.create_default_context(capath=path))
        return as_curl_verifies(ssl.create_default_context(cafile=path))
    except OSError as error:
        raise UsageError(f"{rule} the path of a CA file in PEM form; {path!r} cannot be read ({error})") from None


def untrusted(where: str, error: object) -> UsageError:
    """The error for a handshake that failed. It is no passing fault, since waiting does not mend it."""
    return UsageError(
        f"TLS with {where} failed: {error}; if its certificate is from your own authority, set the connection's extra "
        "`verify` to the path of that CA's file; verify=false accepts any server"
    )


def no_tls(where: str, opt_out: str) -> UsageError:
    return UsageError(
        f"{where} does not offer TLS; turn it on there, or, to send the password and the data in the clear, "
        f"set the connection's extra {opt_out}"
    )
