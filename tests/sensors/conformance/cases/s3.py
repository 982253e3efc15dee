import asyncio

from tests.rig.moto import aws_connection, shared_moto
from tests.rig.standin import StandIn, s3_error
from tests.sensors.conformance import Case


class _OnMoto(Case):
    """moto takes any credentials, so the wrong ones go to a server that turns them away as S3 does."""

    refusal = "403"

    async def start(self):
        self.moto = await asyncio.to_thread(shared_moto)
        self.bucket = await asyncio.to_thread(self.moto.new_bucket)
        self.prelude = f"BUCKET = {self.bucket!r}"
        self.door = await self.enter(StandIn())
        self.door.intercept = lambda request: s3_error(403, "InvalidAccessKeyId")
        self.port = self.moto.port

    def connection(self, port, wrong):
        return aws_connection(self.door.url if wrong else f"http://127.0.0.1:{port}")

    async def make_ready(self, name):
        await asyncio.to_thread(self.moto.put, self.bucket, f"{name}/part 1.csv")

    def expected(self, name):
        return [{"Bucket": self.bucket, "Key": f"{name}/part 1.csv", "Size": 4}]


class S3Key(_OnMoto):
    sensor = "S3KeySensor"
    arguments = 'bucket_key=f"s3://{BUCKET}/{name}/part 1.csv", aws_conn_id=conn_id'


class S3Pattern(_OnMoto):
    sensor = "S3KeySensor"
    arguments = (
        'bucket_key=f"{name}/part *.csv", bucket_name=BUCKET, wildcard_match=True, aws_conn_id=conn_id,'
        'check_fn=lambda objects: objects[0]["Size"] == 4'
    )


class S3Unchanged(_OnMoto):
    sensor = "S3KeysUnchangedSensor"
    arguments = 'bucket_name=BUCKET, prefix=f"{name}/", inactivity_period=0.5, aws_conn_id=conn_id'
