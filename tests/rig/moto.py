"""moto's S3, SQS and STS on loopback. A test file gets the fixture with `from tests.rig.moto import moto`."""

import atexit
import functools
import json
import os
import socket
import subprocess
import sys
import time
import uuid

import botocore.session
import pytest

from tests.rig import SAFE_ENVIRONMENT, free_port


class ServerProcess:
    """An HTTP server on loopback, in a process of its own."""

    def __init__(self, port, command, **environment):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, env=os.environ | environment, **quiet)
        give_up = time.monotonic() + 120
        while not self._listens():
            if self._process.poll() is not None or time.monotonic() > give_up:
                self.stop()
                raise RuntimeError(f"{type(self).__name__} did not start")
            time.sleep(0.05)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self._process.kill()
        self._process.wait()


class Moto(ServerProcess):
    def __init__(self, *flags):
        port, self._clients = free_port(), {}
        super().__init__(port, [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port), *flags])

    def client(self, service, region="us-east-1"):
        """A blocking botocore client."""
        if (service, region) not in self._clients:
            self._clients[service, region] = botocore.session.Session().create_client(
                service,
                region_name=region,
                endpoint_url=self.url,
                aws_access_key_id=SAFE_ENVIRONMENT["AWS_ACCESS_KEY_ID"],
                aws_secret_access_key=SAFE_ENVIRONMENT["AWS_SECRET_ACCESS_KEY"],
            )
        return self._clients[service, region]

    def connection(self, **extra):
        """The value of a `TRIGGERER_CONN_<ID>` variable that reaches this server."""
        return aws_connection(self.url, **extra)

    def new_bucket(self):
        name = f"bucket-{uuid.uuid4().hex[:12]}"
        self.client("s3").create_bucket(Bucket=name)
        return name

    def put(self, bucket, key, body=b"data", **parameters):
        self.client("s3").put_object(Bucket=bucket, Key=key, Body=body, **parameters)


def aws_connection(url, login="test-key-id", password="test-secret-key", **extra):
    extra = {"endpoint_url": url, "region_name": "us-east-1", **extra}
    return json.dumps({"conn_type": "aws", "login": login, "password": password, "extra": extra})


@functools.cache
def shared_moto():
    """One server for the whole test process, however many files import the fixture."""
    server = Moto()
    atexit.register(server.stop)
    return server


@pytest.fixture(scope="session")
def moto():
    return shared_moto()
