"""Reads the database's URL, and says what to do when it leads nowhere."""

import os
import re
import ssl
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from triggerer.authoring.connection import is_local
from triggerer.authoring.errors import UsageError


def completed(url: str, authority: str) -> str:
    """The URL as asyncpg takes it. Unlike in libpq, a server on another machine is verified unless it says not."""
    url = re.sub(r"^postgres(ql)?(\+\w+)?://", "postgresql://", url, flags=re.IGNORECASE)
    parts = urlsplit(url)
    query, added = dict(parse_qsl(parts.query)), []
    hosts = unquote(parts.netloc.rpartition("@")[2]) or query.get("host") or os.environ.get("PGHOST", "")
    mode = query.get("sslmode") or os.environ.get("PGSSLMODE")
    if not mode and (authority or not all(is_local(re.sub(r":\d*$", "", host)) for host in hosts.split(","))):
        mode = "verify-full"
        added.append(f"sslmode={mode}")
    named = query.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    if authority or named == "system" or not (named or os.path.exists(os.path.expanduser("~/.postgresql/root.crt"))):
        if authority and not os.path.isfile(authority):
            raise UsageError(f"TRIGGERER_DATABASE_CA must be a file in PEM form; there is none at {authority}")
        if authority or (mode or "").startswith("verify"):
            added.append(f"sslrootcert={quote(authority or ssl.get_default_verify_paths().cafile or '')}")
    return url + ("&" if "?" in url else "?") + "&".join(added) if added else url


def tls_advice(error: BaseException) -> str | None:
    """The fix for a failure of TLS, which waiting does not mend."""
    if isinstance(error, ssl.SSLCertVerificationError) or "root certificate" in str(error):
        return "set TRIGGERER_DATABASE_CA to the file of the authority that signed the server's certificate"
    if "rejected SSL upgrade" in str(error):
        return "turn TLS on there, or add ?sslmode=disable to the URL to send the password and the data in the clear"
    return None
