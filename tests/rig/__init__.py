"""Real servers and real processes, for the tests and the benchmarks."""

import asyncio
import inspect
import random
import socket
import time

# The vendors' libraries would otherwise ask a cloud's metadata address for credentials.
SAFE_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "dummy-key-id",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "GCE_METADATA_HOST": "127.0.0.1:9",
    "GCE_METADATA_IP": "127.0.0.1:9",
    "CLOUDSDK_CONFIG": "/nonexistent",
    "AZURE_POD_IDENTITY_AUTHORITY_HOST": "http://127.0.0.1:9",
    "AZURE_AUTHORITY_HOST": "https://127.0.0.1:9",
    "AZURE_TOKEN_CREDENTIALS": "prod",
}
MODES = {"poke": {}, "reschedule": {"mode": "reschedule"}, "deferrable": {"deferrable": True}}


def free_port():
    """A port that stays free: the kernel picks none so low, and other tests see that we hold its UDP twin."""
    for port in random.SystemRandom().sample(range(20_000, 32_000), 1000):
        twin = socket.socket(type=socket.SOCK_DGRAM)
        try:
            twin.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            twin.close()
        else:
            twin.detach()  # It stays open until this process ends.
            return port
    raise OSError("no port is free")


async def until(condition, timeout=60, step=0.05):
    """The first true value of `condition()`, which may be async."""
    give_up = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if time.monotonic() > give_up:
            where = f"{condition.__code__.co_filename}:{condition.__code__.co_firstlineno}"
            raise TimeoutError(f"the condition at {where} did not hold in {timeout} s")
        await asyncio.sleep(step)
