"""FTP, FTPS and SFTP servers, and a stand-in for WebHDFS. Each serves a folder on loopback, and records requests."""

import asyncio
import base64
import contextlib
import logging
import os
import threading

import asyncssh
import trustme
from aiohttp import web

LOGIN, PASSWORD = "reader", "right-password"
LONG_AGO = 1_000_000_000


class Served:
    """A server with a thread and a loop of its own, so that a test may block while it is asked."""

    def __init__(self, folder=None):
        self.folder, self.requests = folder, []
        self.logins = self.sessions = self.most_sessions = 0

    async def serve(self, stack):
        """Start to listen, and set `port`."""

    def opened(self):
        self.sessions += 1
        self.most_sessions = max(self.most_sessions, self.sessions)

    def count(self, *kinds):
        return sum(request[0] in kinds for request in self.requests)

    def put(self, path, size=0, modified=LONG_AGO):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(size))
        if modified:
            os.utime(file, (modified, modified))

    def call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    def __enter__(self):
        self._loop, self._stack = asyncio.new_event_loop(), contextlib.AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.call(self.serve(self._stack))
        return self

    async def _stop(self):
        await self._stack.aclose()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.sleep(0.01)

    def __exit__(self, *exception):
        self.call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def certificate(folder, host="127.0.0.1"):
    """The files of a new authority, and of its certificate and key for loopback."""
    authority, files = trustme.CA(), (folder / "ca.pem", folder / "server.pem")
    authority.cert_pem.write_to_path(files[0])
    authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(files[1])
    return tuple(map(str, files))


class FTP(Served):
    """pyftpdlib. `replies` overrides its answer to a command, and `hidden` names are left out of listings."""

    def __init__(self, folder, tls=None, most=0):
        super().__init__(folder)
        self.tls, self.most, self.replies, self.hidden = tls, most, {}, set()

    async def serve(self, stack):
        from pyftpdlib import authorizers, filesystems, handlers, ioloop, servers

        logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
        rig = self

        class Files(filesystems.AbstractedFS):
            def listdir(self, path):
                return [name for name in super().listdir(path) if name not in rig.hidden]

        class Handler(handlers.TLS_FTPHandler if self.tls else handlers.FTPHandler):
            authorizer, abstracted_fs, auth_failed_timeout = authorizers.DummyAuthorizer(), Files, 0
            certfile, tls_control_required, tls_data_required, ssl_context = self.tls, True, True, None

            def on_connect(self):
                rig.opened()
                self.counted = True

            def on_disconnect(self):
                rig.sessions -= hasattr(self, "counted")

            def pre_process_command(self, line, command, argument):
                rig.requests.append((command, argument))
                rig.logins += command == "PASS"
                if reply := rig.replies.get(command):
                    return self.respond(reply.pop(0) if isinstance(reply, list) else reply)
                return super().pre_process_command(line, command, argument)

        Handler.authorizer.add_user(LOGIN, PASSWORD, str(self.folder))
        server = servers.FTPServer(("127.0.0.1", 0), Handler, ioloop.IOLoop())
        server.max_cons_per_ip, self.port, stop = self.most, server.address[1], threading.Event()

        def poll():
            while not stop.is_set():
                server.ioloop.loop(0.05, blocking=False)
            server.close_all()

        polling = asyncio.ensure_future(asyncio.to_thread(poll))
        stack.push_async_callback(asyncio.wait, [polling])
        stack.callback(stop.set)

    def connection(self, port=None, password=PASSWORD, **extra):
        return {"host": "127.0.0.1", "port": port or self.port, "login": LOGIN, "password": password, "extra": extra}


class SFTP(Served):
    """asyncssh's server. Folders named in `unlistable` refuse to be listed, and with `hangs` no listing ends."""

    hangs = False

    async def serve(self, stack):
        rig, self.unlistable, self.links = self, set(), []
        self.key, self.client_key, self.authority = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(3))

        class Server(asyncssh.SSHServer):
            def connection_made(self, link):
                rig.links.append(link)
                rig.opened()

            def connection_lost(self, error):
                rig.sessions -= 1

            def password_auth_supported(self):
                return True

            public_key_auth_supported = password_auth_supported

            def kbdint_auth_supported(self):
                return False

            def validate_password(self, login, password):
                rig.logins += 1
                return (login, password) == (LOGIN, PASSWORD)

            def validate_public_key(self, login, key):
                return key.public_data == rig.client_key.public_data

            def validate_ca_key(self, login, key):
                return key.public_data == rig.authority.public_data

        class Files(asyncssh.SFTPServer):
            def stat(self, path):
                rig.requests.append(("stat", path))
                return super().stat(path)

            async def scandir(self, path):
                rig.requests.append(("list", path))
                if rig.hangs:
                    await asyncio.Event().wait()
                if path.decode() in rig.unlistable:
                    raise asyncssh.SFTPPermissionDenied("Permission denied")
                async for entry in super().scandir(path):
                    yield entry

        server = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Server,
            server_host_keys=[self.key],
            sftp_factory=lambda channel: Files(channel, chroot=os.fsencode(self.folder)),
        )
        self.port = server.get_port()
        stack.callback(server.close)
        stack.push_async_callback(self.hang_up)

    async def hang_up(self):
        while self.links:
            self.links.pop().abort()

    def connection(self, port=None, password=PASSWORD, **extra):
        return FTP.connection(self, port, password, **{"host_key": self.key.export_public_key().decode(), **extra})


class NameNode(Served):
    """The reads of the WebHDFS REST API, written from its specification. `trouble` is an answer to give instead."""

    STANDBY = (403, "StandbyException", "Operation category READ is not supported in state standby")
    PAGE = 50
    trouble, pages, unclosed = None, True, ()

    async def serve(self, stack):
        runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.port = runner.addresses[0][1]

    async def _answer(self, request):
        operation = request.query.get("op")
        self.requests.append((operation, request.path, dict(request.query)))
        if not request.path.startswith("/webhdfs/v1/"):
            return web.Response(status=404, text="<html>Not Found</html>")
        path = self.folder / request.path.removeprefix("/webhdfs/v1/")
        basic = "Basic " + base64.b64encode(f"{LOGIN}:{PASSWORD}".encode()).decode()
        if self.trouble:
            return _remote_exception(*self.trouble)
        if request.query.get("user.name") != LOGIN or request.headers.get("Authorization", basic) != basic:
            return _remote_exception(403, "AccessControlException", "Permission denied: access=EXECUTE")
        if operation == "LISTSTATUS_BATCH" and not self.pages:
            return _remote_exception(400, "IllegalArgumentException", 'Invalid value for webhdfs parameter "op"')
        if not path.exists():
            return _remote_exception(404, "FileNotFoundException", f"File does not exist: {request.path}")
        if operation == "GETFILESTATUS":
            return web.json_response({"FileStatus": _status(path, "")})
        if operation == "GET_BLOCK_LOCATIONS":
            if self.unclosed is None:
                return _remote_exception(400, "IllegalArgumentException", 'Invalid value for webhdfs parameter "op"')
            return web.json_response({"LocatedBlocks": {"isUnderConstruction": path.name in self.unclosed}})
        names = sorted(os.listdir(path)) if path.is_dir() else [""]
        if operation == "LISTSTATUS":
            return web.json_response({"FileStatuses": {"FileStatus": [_status(path, name) for name in names]}})
        names = [name for name in names if not name or name > request.query.get("startAfter", "")]
        page = {"FileStatuses": {"FileStatus": [_status(path, name) for name in names[: self.PAGE]]}}
        return web.json_response(
            {"DirectoryListing": {"partialListing": page, "remainingEntries": len(names[self.PAGE :])}}
        )

    def connection(self, port=None, password=None, **extra):
        return FTP.connection(self, port, password, **extra)


def _status(folder, name):
    is_folder = (folder / name).is_dir()
    status = (folder / name).stat()
    return {
        "pathSuffix": name,
        "type": "DIRECTORY" if is_folder else "FILE",
        "length": 0 if is_folder else status.st_size,
        "modificationTime": status.st_mtime_ns // 10**6,
    }


def _remote_exception(status, kind, message):
    return web.json_response({"RemoteException": {"exception": kind, "message": message}}, status=status)
