from tests.sensors.conformance import SCENES, Case

# A network disk cannot be mounted here, so on the node a folder with a marker beside it answers as a stale one does.
STALE_FOLDERS = """
import errno, os

def or_stale(real):
    def read(path="."):
        if isinstance(path, str) and os.path.exists(f"{path}.stale"):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), path)
        return real(path)
    return read

os.scandir, os.listdir = or_stale(os.scandir), or_stale(os.listdir)
"""


class File(Case):
    sensor = "FileSensor"
    arguments = 'filepath=f"{name}/part-*.csv", fs_conn_id=conn_id'
    scenes = SCENES[:5]

    async def start(self):
        (self.service.folder / "lib" / "sitecustomize.py").write_text(STALE_FOLDERS)

    async def begin_fault(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / f"{name}.stale").touch()

    async def end_fault(self, name):
        (self.folder / f"{name}.stale").unlink()

    def connection(self, port, wrong):
        return {"conn_type": "fs", "extra": {"path": str(self.folder)}}

    async def make_ready(self, name):
        draft = self.folder / f"draft_{name}"
        draft.mkdir()
        for file in ("part-2.csv", "part-1.csv", "part-1.tmp"):
            (draft / file).touch()
        draft.rename(self.folder / name)

    def expected(self, name):
        return [f"{self.folder}/{name}/part-{n}.csv" for n in (1, 2)]
