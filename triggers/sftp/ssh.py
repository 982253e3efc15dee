"""Signs in to an SFTP server. Its host key is verified unless the connection says otherwise."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import logging
import os
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from triggerer import Connection, PassingFault, UsageError
from triggerer.sdk import Explained, load_driver

from ..clients.extras import host_of, refuse_extras, switch
from ..clients.sessions import Sessions

if TYPE_CHECKING:
    import asyncssh

_KEEP_ALIVE_SECONDS = 30


class SFTPSession(NamedTuple):
    ssh: asyncssh.SSHClientConnection
    sftp: asyncssh.SFTPClient


class SFTPSessions(Sessions[SFTPSession]):
    title = "SFTP"

    async def prepare(self) -> None:
        self._options = await asyncio.to_thread(_options, self.connection)

    async def open(self) -> SFTPSession:
        ssh = await load_driver("asyncssh", "sftp").connect(
            host_of(self.connection), self.connection.port or 22, config=None, options=self._options
        )
        try:
            return SFTPSession(ssh, await ssh.start_sftp_client(path_errors="surrogateescape"))
        except BaseException:
            ssh.abort()
            raise

    async def close(self, session: SFTPSession) -> None:
        session.ssh.close()

    def translate(self, error: Exception) -> Exception:
        ssh = load_driver("asyncssh", "sftp")
        if not isinstance(error, ssh.Error):
            return super().translate(error)
        words = f"{self.where}: {error.reason:.300}"
        if isinstance(error, ssh.HostKeyNotVerifiable):
            return UsageError(
                f"the host key of {self.where} is not known, or has changed; get the key from the server's owner, and "
                "set the connection's extra `host_key` to it, or `known_hosts` to a file that has it"
            )
        if isinstance(error, ssh.PermissionDenied | ssh.IllegalUserName):
            return UsageError(f"{words}; check the connection's login, and its password or key")
        if isinstance(error, ssh.KeyExchangeFailed | ssh.ProtocolNotSupported):
            return UsageError(f"{words}; check the port, and that the server has a host key of the trusted type")
        if isinstance(error, ssh.ChannelOpenError) and error.code == ssh.OPEN_REQUEST_SESSION_FAILED:
            return UsageError(f"{words}; the server offers no SFTP to this login")
        # FAILURE is all that version 3 has for an I/O error, or for a gateway whose store is away.
        passing = ssh.SFTPConnectionLost | ssh.SFTPNoConnection | ssh.SFTPFailure
        if isinstance(error, ssh.SFTPError) and not isinstance(error, passing):
            return Explained(words)
        return PassingFault(words)


def _options(connection: Connection) -> asyncssh.SSHClientConnectionOptions:
    """Reads files and may stretch a passphrase, so it runs in a thread."""
    ssh, extra = load_driver("asyncssh", "sftp"), connection.extra
    refuse_extras(connection, "host_proxy_cmd", "disabled_algorithms")
    logging.getLogger("asyncssh").setLevel(logging.WARNING)  # It tells of each request, in every task's log.
    given: dict[str, Any] = {"username": connection.login} if connection.login else {}
    try:
        passphrase = extra.get("private_key_passphrase") or extra.get("passphrase") or connection.password
        if text := extra.get("private_key"):
            given["client_keys"] = [ssh.import_private_key(text.strip("\ufeff").replace("\\n", "\n"), passphrase)]
        elif path := extra.get("key_file"):
            given["client_keys"] = ssh.load_keypairs(os.path.expanduser(path), passphrase)  # With its -cert.pub.
        elif connection.password or not switch(connection, "look_for_keys", True):
            given["client_keys"] = None
    except (OSError, ValueError) as error:
        raise UsageError(f"the private key of the connection {connection.conn_id!r} cannot be read: {error}") from None
    if "client_keys" in given:  # An agent's keys would use up the tries that the server allows.
        given["agent_path"] = None
    if ciphers := extra.get("ciphers"):
        given["encryption_algs"] = ciphers
    options: asyncssh.SSHClientConnectionOptions = ssh.SSHClientConnectionOptions(
        config=None,
        known_hosts=_known_hosts(connection),
        password=connection.password,
        gss_host=None,
        keepalive_interval=_KEEP_ALIVE_SECONDS,
        **given,
    )
    return options


def _known_hosts(connection: Connection) -> Any:
    if text := connection.extra.get("host_key"):
        return [read_host_key(str(text), connection.conn_id)], [], []
    path = connection.extra.get("known_hosts")
    if switch(connection, "no_host_key_check") or (path and str(path).lower() == "none"):
        return None
    try:
        return load_driver("asyncssh", "sftp").read_known_hosts(os.path.expanduser(path)) if path else ()
    except (OSError, ValueError) as error:
        raise UsageError(f"known_hosts of the connection {connection.conn_id!r} cannot be read: {error}") from None


def read_host_key(text: str, conn_id: str) -> asyncssh.SSHKey:
    """A key from a line of a .pub or known_hosts file, or from its base64 alone."""
    # In a URI's query each + has become a space, so the key may run over several words.
    words = re.sub(r"^.*?(?<!\S)(?=AAAA)", "", text.strip("\ufeff\r\n")).split(" ")
    for count in range(1, min(len(words), 64) + 1):
        with contextlib.suppress(ValueError, IndexError):
            encoded = "+".join(words[:count])
            blob = base64.b64decode(encoded, validate=True)
            kind = blob[4 : 4 + blob[3]].decode()
            key: asyncssh.SSHKey = load_driver("asyncssh", "sftp").import_public_key(f"{kind} {encoded}")
            return key
    raise UsageError(f"host_key of the connection {conn_id!r} must be a public key, such as 'ssh-ed25519 AAAA…'")
