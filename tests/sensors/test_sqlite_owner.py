"""A check of another user's SQLite file leaves nothing behind, and sees what was committed."""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from triggerer import Connection
from triggerer.connections.clients import close_clients
from triggers.sql import sqlite
from triggers.sql.text import Query

OWNER, READER = 61001, 61002
# Each imports first, since those users may not be able to read this Python.
WRITER = f"""
import os, sqlite3, sys
os.setgroups([]), os.setgid({OWNER}), os.setuid({OWNER}), os.umask(0o022)
for line in sys.stdin:
    exec(line)
    print(flush=True)
"""
CHECKER = f"""
import asyncio, concurrent.futures.thread, os, sys
from triggers.sql.sqlite import Connection, PassingFault, Query, first_row
os.setgroups([]), os.setgid({READER}), os.setuid({READER})
async def main():
    seen = []
    while len(seen) < int(sys.argv[2]):
        try:
            seen += await first_row(Connection("db", host=sys.argv[1]), Query(["select count(*) from days"], []))
        except PassingFault:
            seen.append(None)
    print(*[each for each in seen if each is not None])
asyncio.run(main())
"""
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two other users")


class Owner:
    def __init__(self, path, process):
        self.path, self.process = path, process

    def do(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline(), "the owner could not write"

    def open(self):
        self.do(f"db = sqlite3.connect({str(self.path)!r}, isolation_level=None)")

    def add(self):
        self.open()
        self.do("db.execute('pragma synchronous=off'); db.execute('insert into days values (1)'); db.close()")

    def check(self, times=1):
        return subprocess.Popen([sys.executable, "-c", CHECKER, self.path, str(times)], stdout=subprocess.PIPE)

    def count(self):
        return int(self.check().communicate()[0])


@pytest.fixture
def owner():
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        subprocess.Popen([sys.executable, "-c", WRITER], stdin=-1, stdout=-1, text=True) as process,
    ):
        os.chmod(folder, 0o1777)
        made = Owner(Path(folder, "days.db"), process)
        made.open()
        made.do("db.executescript('pragma journal_mode=wal; create table days (n); insert into days values (1)')")
        made.do("db.close()")
        yield made


def test_the_owner_can_still_write_after_a_check(owner):
    assert owner.count() == 1
    assert os.listdir(owner.path.parent) == ["days.db"]
    owner.add()
    owner.path.parent.chmod(0o755)
    assert owner.count() == 2


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_check_sees_what_is_committed_while_the_owner_has_it_open(owner, journal):
    owner.open()
    owner.do(f"db.executescript('pragma journal_mode={journal}; insert into days values (2)')")
    owner.do("db.execute('begin'); db.execute('insert into days values (3)')")
    assert owner.count() == 2
    owner.do("db.execute('commit')")
    assert owner.count() == 3


def test_an_owner_who_opens_and_closes_all_the_time_is_never_locked_out(owner):
    checks = owner.check(1000)
    for _ in range(100_000):
        owner.add()
        if checks.poll() is not None:
            break
    counts = list(map(int, checks.communicate()[0].split()))
    assert counts == sorted(counts) and len(set(counts)) > 1
    assert {path.stat().st_uid for path in owner.path.parent.iterdir()} == {OWNER}


async def test_checks_at_once_all_get_their_answer(owner):
    connection = Connection("db", host=str(owner.path))
    rows = await asyncio.gather(*(sqlite.first_row(connection, Query(["select ", ""], [n])) for n in range(200)))
    await close_clients()
    assert rows == [(n,) for n in range(200)]
