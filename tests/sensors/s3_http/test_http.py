"""What HttpSensor sends, and what it makes of each answer."""

import asyncio
import base64
import gzip
import hashlib
import json
import re
import socket
from email.utils import formatdate

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from sensors import HttpSensor
from tests.rig import MODES, free_port, until
from tests.rig.standin import StandIn, certified, one_round
from triggerer import Connection, NotYet, PassingFault, PokeReturnValue, UsageError
from triggerer.host import host
from triggerer.testing import run_task, run_trigger
from triggers import HttpTrigger
from triggers.clients import http as http_session
from triggers.http.request import Request, origin_of, redirected, url_of


def wait(endpoint="job", conf=None, **parameters):
    sensor = HttpSensor(task_id="up", endpoint=endpoint, **{"timeout": 600, "deferrable": True, **parameters})
    return run_task(sensor, conf=conf, logical_date="2027-03-01")


async def echo(request):
    headers = {name.lower(): value for name, value in request.headers.items()}
    return web.json_response({"line": f"{request.method} {request.raw_path}", "body": await request.text(), **headers})


def in_turn(server, *answers):
    """Give these answers, each a status or a response, and then 200."""
    left = [web.Response(status=each) if isinstance(each, int) else each for each in answers]
    server.intercept = lambda request: left.pop(0) if left else web.Response(text="ready")


def test_404_and_passing_faults_keep_the_pace(standin):
    in_turn(standin, 404, 500, 503, 429, 408)
    outcome = wait()
    assert (outcome.result, standin.requests) == ("ready", 6)
    assert 300 <= outcome.waited < 360
    assert outcome.reasons[0] == f"GET {standin.url}/job was answered with 404 Not Found"


def test_any_other_status_is_an_error_unless_it_is_listed(standin):
    in_turn(standin, 409, 409, 425, 404)
    assert "add 409 to response_error_codes_allowlist" in wait().error
    outcome = wait(response_error_codes_allowlist=["409:Conflict", "42x"])
    assert (outcome.checks, "404 Not Found" in outcome.error) == (3, True)


def test_an_outage_is_not_absent_data(standin, monkeypatch):
    standin.intercept = lambda request: web.Response(status=503)
    assert wait(soft_fail=True, timeout=100).state == "failed"
    assert wait(soft_fail=True, timeout=100, response_error_codes_allowlist=[503]).state == "skipped"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TRIGGERER_CONN_HTTP_DEFAULT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        outcome = wait("job?token=hidden", timeout=100)
    assert outcome.checks == 3
    assert "the last check faulted" in outcome.error and "hidden" not in outcome.error


@pytest.mark.parametrize("limit", [{"check_timeout": 1}, {"extra_options": {"timeout": 0.2}}])
def test_a_server_that_never_answers_is_cut_and_asked_again(standin, limit):
    standin.intercept = lambda request: asyncio.sleep(100) if standin.requests == 1 else web.Response(text="back")
    outcome = wait(**limit)
    assert outcome.result == "back"
    assert "no answer in" in outcome.reasons[0]


@pytest.mark.parametrize(
    ("body", "kind", "value"),
    [
        (b'\xef\xbb\xbf{"rows": 7}', "Application/JSON; charset=UTF-8", {"rows": 7}),
        (b"[]", "application/vnd.api+json", []),
        (b"not json", "application/json", "not json"),
        (b"7", "text/plain; charset=no-such-set", "7"),
        (b"caf\xe9", 'text/plain; charset="ISO-8859-1"', "café"),
        (b"\xff\x00", "application/octet-stream", b"\xff\x00"),
    ],
)
def test_the_result_is_the_body(standin, body, kind, value):
    in_turn(standin, web.Response(body=body, headers={"Content-Type": kind}))
    assert wait().result == value


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_response_check_gets_a_fully_read_response(standin, mode):
    def check(response, ds):
        seen = [response.status_code, response.headers["x-STATE"], response.text, response.content, ds]
        return PokeReturnValue(response.json()["n"] == 2, seen)

    standin.intercept = lambda request: web.json_response({"n": standin.requests}, headers={"X-State": "up"})
    outcome = wait(response_check=check, **{"deferrable": False, **mode})
    assert outcome.result == [200, "up", '{"n": 2}', b'{"n": 2}', "2027-03-01"]


def test_an_async_response_check_is_awaited(standin):
    async def never(response):
        return False

    in_turn(standin)
    assert "never said no" in wait(response_check=never, timeout=10).error


def test_with_check_response_off_every_status_goes_to_response_check(standin):
    in_turn(standin, 403, 500, web.Response(status=410, text="gone"))
    outcome = wait(extra_options={"check_response": False}, response_check=lambda answer: answer.status_code == 410)
    assert outcome.result == "gone"


def is_ready(response):
    return response.text == "ready"


def test_the_trigger_can_be_deferred_to_by_hand(standin):
    in_turn(standin, 200)
    outcome = run_trigger(HttpTrigger("job", response_check=is_ready, poke_interval=5))
    assert (outcome.result, outcome.checks) == ("ready", 2)


def test_parameters_go_in_the_query_or_the_body(standin):
    standin.intercept = echo
    params = {"day": "{{ ds }}", "id": [1, 2], "none": None, "text": "a&b=c #+%41ü"}
    form = "day=2027-03-01&id=1&id=2&text=a%26b%3Dc+%23%2B%2541%C3%BC"
    assert wait("/job?a=1", request_params=params).result["line"] == f"GET /job?a=1&{form}"
    sent = wait(method="post", request_params=params).result
    assert (sent["line"], sent["body"], sent["content-type"]) == (
        "POST /job",
        form,
        "application/x-www-form-urlencoded",
    )
    sent = wait(method="PUT", request_kwargs={"json": {"day": "{{ ds }}"}, "cookies": {"a": "1"}}).result
    assert (sent["body"], sent["content-type"], sent["cookie"]) == ('{"day": "2027-03-01"}', "application/json", "a=1")


def test_a_signed_url_is_sent_as_it_was_written(standin):
    standin.intercept = echo
    signed = "/a%2Fb%3Dc/d%20e?Credential=id%2F2027%2Fs3&Signature=a%2Bb%3D&at=09%3A00"
    assert wait(signed).result["line"] == f"GET {signed}"
    assert wait("a b/ü?q=100%").result["line"] == "GET /a%20b/%C3%BC?q=100%25"


def test_the_connection_gives_credentials_and_headers(standin, monkeypatch):
    standin.intercept = echo
    uri = (
        f"http://me:p%C3%A4ss@127.0.0.1:{standin.port}/api?X-Team=data&X-Both=theirs&timeout=50&requests_per_second=99"
    )
    monkeypatch.setenv("TRIGGERER_CONN_HTTP_DEFAULT", uri)
    sent = wait(headers={"x-both": "mine\r\n"}).result
    assert sent["authorization"] == f"Basic {base64.b64encode('me:päss'.encode()).decode()}"
    assert (sent["line"], sent["x-team"], sent["x-both"]) == ("GET /api/job", "data", "mine")
    assert not {"timeout", "requests_per_second"} & sent.keys()
    assert wait(auth_type="Bearer").result["authorization"] == "Bearer päss"
    injected = wait(headers={"X-Run": "{{ conf.run }}"}, conf={"run": "1\r\nX-Admin: yes"})
    assert "the header 'X-Run' has a line break" in injected.error


def test_digest_authentication(standin, monkeypatch):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def challenge(request):
        proof = md5(md5("me", "here", "secret"), "abc", md5("GET", "/job"))
        if proof in request.headers.get("Authorization", ""):
            return web.Response(text="in")
        return web.Response(status=401, headers={"WWW-Authenticate": 'Digest realm="here", nonce="abc"'})

    standin.intercept = challenge
    monkeypatch.setenv("TRIGGERER_CONN_HTTP_DEFAULT", f"http://me:secret@127.0.0.1:{standin.port}")
    assert wait(auth_type=type("HTTPDigestAuth", (), {})).result == "in"


@pytest.mark.parametrize(
    ("connection", "url"),
    [
        ("https://api.test", "https://api.test/job"),
        ("http://api.test:8443/https", "https://api.test:8443/job"),
        ("http://https://api.test/v1/", "https://api.test/v1/job"),
        ("http://[::1]:81", "http://[::1]:81/job"),
        ('{"host": "HTTPS://api.test/v1?key=1", "port": 444}', "https://api.test:444/v1/job?key=1"),
        ('{"host": "api.test:81/v1"}', "http://api.test:81/v1/job"),
    ],
)
def test_the_base_url_of_a_connection(monkeypatch, connection, url):
    monkeypatch.setenv("TRIGGERER_CONN_API", connection)
    assert str(url_of(Connection.get("api"), "/job")) == url


@given(st.lists(st.sampled_from([*"/\\@:.?#\t\n %[", "//", "http://", "other.test", "api.test", "81"])).map("".join))
def test_no_endpoint_leaves_the_connections_host(endpoint):
    try:
        url = url_of(Connection("api", host="api.test"), endpoint)
    except UsageError:
        return
    assert origin_of(url) == ("http", "api.test", 80)


def test_a_template_chooses_a_host_only_with_no_connection_by_choice(standin, monkeypatch):
    with StandIn() as other:
        other.intercept = standin.intercept = echo
        conf = {"url": f"{other.url}/job"}
        assert "may not leave the host of the connection" in wait("{{ conf.url }}", conf).error
        assert wait("{{ conf.url }}", {"url": f"{standin.url}/own"}).result["line"] == "GET /own"
        monkeypatch.delenv("TRIGGERER_CONN_HTTP_DEFAULT")
        assert "there is no connection 'http_default'" in wait("{{ conf.url }}", conf).error
        assert other.requests == 0
        assert wait("{{ conf.url }}", conf, http_conn_id=None).state == "success"
        assert wait(other.url + "/{{ ds }}").result["line"] == "GET /2027-03-01"


def test_a_redirect_takes_no_credentials_to_another_host(standin, monkeypatch):
    with StandIn() as other:
        other.intercept = echo
        ways = {"/own": "/echo", "/away": f"{other.url}/echo", "/loop": "/loop", "/file": "file:///tmp/a"}
        standin.intercept = lambda request: (
            web.Response(status=307, headers={"Location": ways[request.path]})
            if request.path in ways
            else echo(request)
        )
        monkeypatch.setenv("TRIGGERER_CONN_HTTP_DEFAULT", f"http://me:secret@127.0.0.1:{standin.port}?X-Api-Key=k")
        secrets = {"headers": {"X-Token": "t"}, "request_kwargs": {"cookies": {"session": "s"}}}
        names = {"authorization", "x-api-key", "x-token", "cookie"}
        assert names <= wait("own", **secrets).result.keys()
        assert not names & wait("away", **secrets).result.keys()
        assert "redirects the request's body" in wait("away", method="POST", request_params={"token": "t"}).error
        assert other.requests == 1
    assert "more than 10 redirects" in wait("loop").error
    assert "the Location of a redirect must be" in wait("file").error
    unfollowed = wait("own", extra_options={"allow_redirects": False}, response_check=lambda r: r.status_code == 307)
    assert unfollowed.state == "success"


def test_credentials_follow_a_redirect_up_to_tls_but_not_down_from_it():
    def after(start, location):
        request = Request("POST", url_of(Connection(""), start), {"Authorization": "secret"}, b"body")
        return redirected(request, 303, location)

    up = after("http://api.test/a", "https://api.test/b")
    assert (up.method, up.body, up.headers) == ("GET", None, {"Authorization": "secret"})
    assert after("https://api.test/a", "http://api.test/b").headers == {}


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_retry_after_holds_even_against_the_last_check(standin, mode):
    times = []

    def throttle(request):
        times.append(host().now())
        return web.Response(status=429, headers={"Retry-After": "200"})

    standin.intercept = throttle
    outcome = wait(timeout=300, poke_interval=10, **{"deferrable": False, **mode})
    assert len(times) == 2 and times[1] - times[0] >= 200
    assert "the last check faulted" in outcome.error and "asked for a pause" in outcome.error


async def test_retry_after_holds_back_every_wait_on_that_host(standin, clock, monkeypatch):
    monkeypatch.setenv("TRIGGERER_CONN_SECOND", standin.url)
    standin.intercept = lambda request: web.Response(status=429, headers={"Retry-After": "120"})
    checks = [HttpTrigger(f"job/{number}").check() for number in range(300)]
    assert all(isinstance(each, PassingFault) for each in await asyncio.gather(*checks, return_exceptions=True))
    assert (under_way := standin.requests) <= http_session.MAX_SOCKETS
    with pytest.raises(PassingFault, match="asked for a pause"):
        await HttpTrigger("other", "second").check()
    assert standin.requests == under_way
    in_turn(standin)
    clock.skew += 121
    assert await HttpTrigger("other", "second").check()


@pytest.mark.parametrize(
    ("header", "seconds"),
    [(" 7 ", 7), ("1.5", 1.5), (formatdate(1090, usegmt=True), 90), ("9" * 400, 86400), ("-1", None), ("soon", None)],
)
def test_the_forms_of_retry_after(header, seconds):
    assert http_session.retry_after(header, formatdate(1000, usegmt=True)) == seconds


def test_an_answers_size_is_bounded(standin):
    bomb = gzip.compress(b"0" * (17 << 20), 1)
    standin.intercept = lambda request: web.Response(body=bomb, headers={"Content-Encoding": "gzip"})
    assert "over the limit of 16 MiB" in wait().error
    standin.intercept = lambda request: web.Response(body=b"0" * (5 << 20))
    assert re.search("over the limit of .* use method='HEAD'", wait().error)
    assert wait(method="HEAD").state == wait(do_xcom_push=False).state == "success"


def test_certificates_are_verified_unless_the_user_says_not(tmp_path, monkeypatch):
    context, authority = certified(tmp_path)
    with StandIn(context) as server:
        in_turn(server)
        monkeypatch.setenv("TRIGGERER_CONN_HTTP_DEFAULT", server.url)
        refused = wait()
        assert (refused.checks, "certificate verify failed" in refused.error) == (1, True)
        assert wait(extra_options={"verify": False}).result == "ready"
        monkeypatch.setenv(
            "TRIGGERER_CONN_HTTP_DEFAULT", json.dumps({"host": server.url, "extra": {"verify": authority}})
        )
        assert wait().result == "ready"
    context, authority = certified(tmp_path, "other.test")
    with StandIn(context) as server:
        assert "mismatch" in wait(server.url, http_conn_id=None, extra_options={"verify": authority}).error


def test_a_proxy_is_used(standin):
    standin.intercept = echo
    behind = f"http://127.0.0.1:{free_port()}/job"
    sent = wait(behind, http_conn_id=None, extra_options={"proxies": {"http": standin.url}}).result
    assert sent["line"] == f"GET {behind}"


async def test_equal_reads_share_a_request_and_writes_never_do(standin, clock):
    triggers = [HttpTrigger("job", response_error_codes_allowlist=[404 + number % 2]) for number in range(50)]
    assert len({trigger.batch_key() for trigger in triggers}) == 1
    assert [type(answer) for answer in await one_round(triggers)] == [NotYet, UsageError] * 25
    assert standin.requests == 1
    others = [{"headers": {"A": "1"}}, {"request_params": {"a": 1}}, {"http_conn_id": "b"}, {"method": "HEAD"}, {}]
    assert len({HttpTrigger("job", **other).batch_key() for other in others}) == 5
    assert HttpTrigger("job", method="POST").batch_key() is None


async def test_a_shared_request_outlives_the_wait_that_began_it(standin, clock):
    standin.intercept = lambda request: asyncio.sleep(100) if standin.requests == 1 else web.Response(text="ready")
    first, second = map(asyncio.create_task, await HttpTrigger.check_many([HttpTrigger("job"), HttpTrigger("job")]))
    await until(lambda: standin.requests)
    first.cancel()
    assert (await second).payload == "ready"


async def test_sockets_are_bounded_and_kept_alive_and_cookies_are_not_kept(standin, clock, monkeypatch):
    made, new_socket, cookies = [], http_session._new_socket, []
    monkeypatch.setattr(http_session, "_new_socket", lambda *given: made.append(new_socket(*given)) or made[-1])
    standin.intercept = lambda request: cookies.extend(request.cookies) or web.Response(headers={"Set-Cookie": "a=1"})
    await asyncio.gather(*(HttpTrigger(f"job/{number}", keep_alive=(99, 3, 7)).check() for number in range(300)))
    assert (standin.requests, cookies) == (300, [])
    assert standin.connections <= http_session.MAX_SOCKETS
    assert made[0].getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 7


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"method": "GETT"}, "did you mean 'get'"),
        ({"extra_options": {"timeuot": 1}}, "did you mean 'timeout'"),
        ({"request_kwargs": {"files": {}}}, "does not offer 'files'"),
        ({"response_error_codes_allowlist": ["missing"]}, "statuses such as 404"),
        ({"auth_type": type("HttpNtlmAuth", (), {})}, "auth_type must be one of basic, bearer, digest"),
        ({"tcp_keep_alive_count": 128}, "at most 127"),
        ({"adapter": object()}, "has no parameter 'adapter'"),
    ],
)
def test_bad_parameters_are_refused_when_the_file_is_read(parameters, words):
    with pytest.raises(UsageError, match=words):
        HttpSensor(task_id="up", endpoint="job", **parameters)
