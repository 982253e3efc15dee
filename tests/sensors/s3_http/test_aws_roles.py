"""Where a role's credentials come from, and what trouble there means for a wait."""

import asyncio

import pytest
from aiobotocore.utils import AioInstanceMetadataFetcher
from aiohttp import web

from tests.rig import free_port
from tests.rig.standin import StandIn
from tests.sensors.s3_http.test_aws_clients import ROLE, signatures, wait

EXPIRY = "2099-01-01T00:00:00Z"


def test_a_role_is_assumed_at_sts_and_not_at_the_buckets_endpoint(standin, monkeypatch):
    seen = signatures(standin)
    with StandIn() as sts:
        sts.intercept = lambda request: web.Response(
            text="<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role</AccessKeyId><SecretAccessKey>s"
            f"</SecretAccessKey><SessionToken>t</SessionToken><Expiration>{EXPIRY}</Expiration></Credentials>"
            "</AssumeRoleResult></AssumeRoleResponse>"
        )
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", sts.url)
        monkeypatch.setenv("TRIGGERER_CONN_AWS_DEFAULT", standin.connection(role_arn=ROLE))
        assert wait().state == "success"
    assert (sts.requests, seen) == (1, [("role", "us-east-1")])


def machine(request):
    if request.method == "PUT":
        return web.Response(text="token")
    if "x-aws-ec2-metadata-token" not in request.headers:
        return web.Response(status=401)
    if request.path.endswith("/"):
        return web.Response(text="reader")
    return web.json_response({"AccessKeyId": "machine", "SecretAccessKey": "s", "Token": "t", "Expiration": EXPIRY})


@pytest.fixture
def metadata(standin, monkeypatch, tmp_path):
    """A stand-in for the instance metadata service, as the only source of credentials.

    AWS_EC2_METADATA_DISABLED stays set. Only a fetcher that is first pointed at the stand-in does not see it.
    """
    make = AioInstanceMetadataFetcher.__init__

    def on_loopback(self, **given):
        make(self, **given | {"env": {}, "config": {"ec2_metadata_service_endpoint": server.url}})
        assert self.get_base_url().startswith("http://127.0.0.1:")

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("TRIGGERER_CONN_AWS_DEFAULT", f"aws://?endpoint_url={standin.url}")
    monkeypatch.setattr(AioInstanceMetadataFetcher, "__init__", on_loopback)
    with StandIn() as server:
        yield server


@pytest.mark.parametrize("turn", [1, 2, 3], ids=["token", "role", "keys"])
@pytest.mark.parametrize("status", [None, 429, 503], ids=["slow", "throttled", "broken"])
def test_trouble_with_instance_credentials_is_a_passing_fault(standin, metadata, turn, status):
    def once(request):
        if metadata.requests != turn:
            return machine(request)
        return web.Response(status=status) if status else asyncio.sleep(100)

    seen, metadata.intercept = signatures(standin), once
    outcome = wait(timeout=600)
    assert outcome.state == "success", outcome.error
    assert "instance metadata service" in outcome.reasons[0] and seen == [("machine", "us-east-1")]


def test_a_machine_with_no_role_or_no_such_service_is_an_error_at_once(metadata):
    metadata.intercept = lambda request: machine(request) if request.method == "PUT" else None
    no_role = wait()
    metadata.url = f"http://127.0.0.1:{free_port()}"
    for outcome in (no_role, wait()):
        assert outcome.checks == 1 and "there are no AWS credentials" in outcome.error
