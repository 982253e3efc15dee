"""PgBouncer in transaction mode, with its default settings, in front of a test's PostgreSQL."""

import os
import subprocess

from tests.rig import free_port


class Pooler:
    def __init__(self, postgres, program, user="postgres"):
        self.postgres, self.program, self.port = postgres, program("pgbouncer"), free_port()
        self.settings = postgres.folder / f"pgbouncer-{self.port}.ini"
        self.settings.with_suffix(".users").write_text(f'"{user}" ""\n')
        self.settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {self.port}\nunix_socket_dir =\nauth_type = trust\n"
            f"auth_file = {self.settings.with_suffix('.users')}\npool_mode = transaction\n"
        )

    def url(self, direct):
        return direct.replace(f":{self.postgres.port}/", f":{self.port}/")

    def start(self):
        account = self.postgres.account.pw_uid if self.postgres.account else os.getuid()
        self.process = subprocess.Popen([self.program, "-q", self.settings], user=account)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
