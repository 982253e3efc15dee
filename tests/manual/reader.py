"""Follows a page as its reader does: saves its files, and types its commands into one shell."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import aiohttp

from tests.manual.pages import ROOT, blocks
from tests.rig import until

#: These change nothing, so a reader who was too quick types them again.
_LOOKS = re.compile(r"triggerer (why|runs|waits|airflow why)\b")
_VOLATILE = {
    r"\x1b\[[\d;?]*[a-zA-Z]": "",
    r"\b\d\d:\d\d:\d\d ": "TIME ",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\+00:00": "MOMENT",
    r"(?<![\w:.-])(\d+(\.\d+)? ?(ms|[dhms])\b ?)+( ?ago)?|\bnow\b": "DURATION ",
    r"node=\S+|job \d+ on \S+": "NODE",
    r"(port=|127\.0\.0\.1:)\d+": "PORT",
    r"token=\S+": "TOKEN",
}
#: These download packages, so only slow tests type them.
INSTALLS = (
    "python3 -m venv venv && . venv/bin/activate && pip install .",
    "python3 -m venv venv && . venv/bin/activate && pip install . pytest",
    "pip install holidays",
    "pip install '.[notify]'",
    "pip install ./deploy/airflow",
)


class Reader:
    """Starts in `home`, which is `/home/you` in the manual, and types every command but those in `skipped`."""

    def __init__(self, home, environment, skipped=INSTALLS, programs=Path(sys.executable).parent):
        self.home, self.skipped = home, skipped
        shutil.copytree(ROOT / "examples", home / "examples")
        self.environment = environment | {
            "HOME": str(home),
            "PATH": f"{programs}:{environment['PATH']}",
            "TERM": "dumb",
            "COLUMNS": "250",
            "LINES": "50",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # A reader has none of ours.
        }
        self.folder, self._serving = home, None
        self._terminals = {}  # What each has shown, by its two ends.

    async def check_out(self):
        """Go to a copy of the repository, as it is in the working tree."""
        files = f"git -C {shlex.quote(str(ROOT))} ls-files -z --cached --others --exclude-standard"
        pack = f"tar -c -C {shlex.quote(str(ROOT))} --null --ignore-failed-read -T -"
        await self.type(f"mkdir checkout && cd checkout && {files} | {pack} | tar -x")

    async def follow(self, place):
        """Follow a page, or the section `PAGE#ANCHOR`. Returns what its commands showed."""
        assert blocks(place), f"{place} has no block"
        screens = []
        for block in blocks(place):
            if block.file:
                (path := self.folder / block.file).parent.mkdir(exist_ok=True)
                path.write_text(block.text)
                if self._serving and (dag := re.search(r'DAG\("(\w+)"', block.text)):
                    await self._answers(f"/api/dags/{dag[1]}")
            if commands := [command for command in block.commands if command not in self.skipped]:
                for command in commands:
                    screens.append(await self.type(command))
                await self._read(command, screens[-1], block.output)
        return b"".join(screens).decode()

    async def type(self, command):
        """Run a command on a terminal of its own. Returns what that shows, which grows if the command ends in `&`."""
        ours, theirs = ends = os.openpty()
        screen = self._terminals[ends] = bytearray()

        def show():
            with contextlib.suppress(BlockingIOError):
                while True:
                    screen.extend(os.read(ours, 65536))

        os.set_blocking(ours, False)
        asyncio.get_running_loop().add_reader(ours, show)
        # The reader leaves this one running in its terminal, and goes on in another.
        stays = command.startswith("triggerer airflow serve")
        command += " &" * stays
        self._shell.stdin.write(f'{{ {command}\n}} </dev/null &>{os.ttyname(theirs)}; echo "$? $PWD"\n'.encode())
        code, _, folder = (await self._shell.stdout.readline()).decode().strip().partition(" ")
        show()
        assert code == "0", f"`{command}` gave {code}:\n{screen.decode()}"
        self.folder = Path(folder)
        if stays:
            await until(lambda: re.search(rb"\bserving\b", re.sub(rb"\x1b\[[\d;]*m", b"", screen)), timeout=150)
        return screen

    async def _read(self, command, screen, shown):
        """Wait until a service is up, and until the screen is as the page shows it."""
        if "triggerer serve" in command:
            self._serving = await until(lambda: re.search(r"Open (http://[\d.:]+)/#token=(\S+)\s", screen.decode()))
            await self._answers("/readyz")

        if shown is None:
            return
        wanted = self._masked(shown)
        if partial := "..." in wanted:  # Such a line stands for any others.
            wanted = [line for line in wanted if line != "..."]

        def seen():
            return [line for line in self._masked(screen.decode()) if line in wanted or not partial]

        async def agrees():
            nonlocal screen
            if seen() == wanted:
                return True
            if _LOOKS.match(command):
                screen = await self.type(command)
            return False

        with contextlib.suppress(TimeoutError):
            await until(agrees, timeout=30, step=0.3)
        assert seen() == wanted, f"`{command}` printed:\n{screen.decode()}"

    async def _answers(self, path):
        address, token = self._serving.groups()

        async def found():
            async with aiohttp.request("GET", address + path, headers={"Authorization": f"Bearer {token}"}) as reply:
                return reply.ok

        await until(found)

    def _masked(self, text):
        text = text.replace(str(self.home), "/home/you")
        for pattern, mask in _VOLATILE.items():
            text = re.sub(pattern, mask, text)
        # A node's parts start at once, so their lines come in any order.
        return sorted(" ".join(line.split()) for line in text.splitlines() if line.strip())

    async def __aenter__(self):
        pipe = asyncio.subprocess.PIPE
        self._shell = await asyncio.create_subprocess_exec(
            "bash", stdin=pipe, stdout=pipe, cwd=self.home, env=self.environment, start_new_session=True
        )
        return self

    async def __aexit__(self, *exception):
        self._shell.stdin.write(b"kill $(jobs -p) 2>/dev/null; wait; exit\n")
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._shell.wait(), 20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        for (ours, theirs), screen in self._terminals.items():
            asyncio.get_running_loop().remove_reader(ours)
            os.close(ours), os.close(theirs)
            print(screen.decode(errors="replace"))
