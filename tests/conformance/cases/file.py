from tests.conformance import Case


class File(Case):
    sensor = "FileSensor"
    arguments = 'filepath=f"{name}/part-*.csv", fs_conn_id=conn_id'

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
