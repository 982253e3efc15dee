"""How the celery executor treats its broker: TLS, and tickets that a busy worker must leave alone."""

import asyncio
import contextlib
import ssl

import kombu.pools
import pytest
import trustme

from tests.rig import free_port, until
from tests.rig.authorities import AUTHORITIES
from tests.rig.redis import Redis
from tests.roles.test_executors import QUEUE, CeleryWorker, broker  # noqa: F401
from triggerer import UsageError
from triggerer.roles.worker.celery import CeleryExecutor, make_app
from triggerer.settings import Settings


def for_another_name(folder):
    authority = trustme.CA()
    authority.issue_cert("other.test").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return str(folder / "server.pem"), str(folder / "ca.pem")


async def submit(url):
    kombu.pools.reset()  # A process keeps its first connection to an address, whatever the options of later ones.
    try:
        await CeleryExecutor(Settings(celery_broker_url=url)).submit("1", "default")
    except Exception as error:
        return str(error)
    return "sent"


@pytest.mark.parametrize("make", [*AUTHORITIES, for_another_name])
async def test_a_rediss_broker_is_verified_unless_its_url_says_not(program, tmp_path, make):
    (certificate, authority), port = make(tmp_path), free_port()
    options = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", certificate]
    async with Redis(program("redis-server"), *options, "--tls-auth-clients", "no") as server:
        url = f"rediss://:{server.password}@127.0.0.1:{port}/0"
        assert "certificate verify failed" in await submit(url)
        assert await server.client.llen(QUEUE) == 0
        assert ("mismatch" if make is for_another_name else "sent") in await submit(f"{url}?ssl_ca_certs={authority}")
        assert await submit(f"{url}?ssl_ca_certs={authority}&ssl_check_hostname=false") == "sent"
        assert await submit(f"{url}?ssl_cert_reqs=none") == "sent"


def test_a_misspelt_wish_for_verification_does_not_turn_it_off():
    with pytest.raises(UsageError, match="ssl_cert_reqs"):
        make_app(Settings(celery_broker_url="rediss://127.0.0.1:9/0?ssl_cert_reqs=REQUIRE"))


@pytest.mark.parametrize("make", [AUTHORITIES[0], for_another_name])
async def test_an_amqps_broker_is_verified_too(tmp_path, make):
    """The server only shakes hands, and notes whether AMQP then begins."""
    (certificate, authority), greetings = make(tmp_path), []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)

    async def listen(reader, writer):
        with contextlib.closing(writer):
            greetings.append(await reader.read(4))

    async with await asyncio.start_server(listen, "127.0.0.1", 0, ssl=context) as server:
        url = f"amqps://me:secret@127.0.0.1:{server.sockets[0].getsockname()[1]}//"
        assert "certificate verify failed" in await submit(url)
        answer = await submit(f"{url}?ssl_ca_certs={authority}")
        assert ("mismatch" in answer, b"AMQP" in greetings) == (make is for_another_name, make is not for_another_name)
        greetings.clear()
        await submit(f"{url}?ssl_cert_reqs=none")
        assert b"AMQP" in greetings


async def test_no_step_waits_behind_a_busy_worker(service, broker):  # noqa: F811
    service.write("""
        def hold():
            mark("held")
            while not flag("go"):
                time.sleep(0.05)

        with DAG("held"):
            PythonOperator(task_id="held", python_callable=hold)

        with DAG("once"):
            PythonOperator(task_id="once", python_callable=lambda: mark("once"))
    """)
    await service.serve(TRIGGERER_LEASE="120")  # So that no ticket is sent twice.
    CeleryWorker(service, "triggerer.celery", "-c", "1")
    held = await service.client.start("held")
    await until(lambda: service.marks("held"), timeout=90)
    once = await service.client.start("once")
    CeleryWorker(service, "triggerer.celery", "-c", "1")
    assert (await service.client.wait(once, timeout=45)).state == "success"
    (service.flags / "go").touch()
    assert (await service.client.wait(held, timeout=45)).state == "success"
