"""`python -m tests.upgrade.dump` has the release leave its work in flight, and saves the database. It needs pg_dump."""

import asyncio
import contextlib
import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

from tests.rig.environments import ROOT
from tests.rig.postgres import Postgres
from tests.rig.service import Service
from tests.sensors.conformance.cases import code, events, external_task, http, remote, sql
from tests.upgrade.built_in import Later, Moments
from tests.upgrade.records import Records
from tests.upgrade.release import COMMIT, ROOMY, Release
from tests.upgrade.runs import together

DUMP = Path(__file__).with_name(f"{COMMIT}.sql")
SHOWN = DUMP.with_suffix(".json")  # What the release's client showed.
FOLDER = Path("/tmp/triggerer-dump")  # Tracebacks name it.
# The cases that start at once, and whose waits hold no port, path or name that differs from one test to the next.
CASES = (
    code.Python,
    events.Webhook,
    external_task.ExternalTask,
    http.Http,
    remote.HiveFilter,
    remote.HiveNames,
    remote.PlainFtp,
    remote.SecureFtp,
    remote.Sftp,
    remote.WebHdfs,
    sql.SqlOnPostgres,
)


async def set_up(service, postgres, stack):
    stages = [Later(case, service, postgres, None, stack) for case in CASES]
    for stage in stages:
        await stage.set_up()
    service.environment |= ROOMY
    return stages


def portable(text):
    """Without this machine's names, psql's own commands, and settings that an older server lacks."""
    text = re.sub(r"^(\\(un)?restrict .*|SET transaction_timeout .*)\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"\n*^--\n-- .*\n--\n+|^-- Dumped .*\n", "\n", text, flags=re.MULTILINE)
    return re.sub(rf"{re.escape(socket.gethostname())}(?=-\d+-)", "host", text).replace(str(ROOT), "/src")


async def main():
    async with contextlib.AsyncExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        FOLDER.mkdir()
        stack.callback(shutil.rmtree, FOLDER)
        service = await stack.enter_async_context(Service(FOLDER, await postgres.new_database(), migrate=False))
        old = await stack.enter_async_context(Release(service))
        stages, records = await set_up(service, postgres, stack), Records(service)
        records.write()
        node = await old.serve("--queues", "default,aside")
        await together(*(scene.leave(old) for scene in (records, *stages)))
        moments = Moments(service)
        moments.write()
        await moments.leave(old)
        assert await node.stop() == 0
        await records.leave_undone(old)

        options = "--schema=triggerer", "--no-owner", "--no-privileges", "--rows-per-insert=1000"
        text = subprocess.check_output([postgres.programs / "pg_dump", *options, service.url], text=True)
        DUMP.write_text(f"-- Made by `python -m tests.upgrade.dump`.\n{portable(text)}")
        shown = {"moment": moments.moment.isoformat(), "history": records.history}
        SHOWN.write_text(portable(json.dumps(shown, indent=1)) + "\n")


if __name__ == "__main__":
    asyncio.run(main())
