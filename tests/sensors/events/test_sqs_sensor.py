"""SqsSensor against moto, with no node."""

import json

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from sensors import SqsSensor
from tests.rig import MODES
from tests.sensors.events.queues import Queue
from triggerer import UsageError
from triggerer.testing import run_task, run_trigger
from triggers import AnyOfTrigger, SqsTrigger
from triggers.sqs.filter import MessageFilter, Unreadable

URL = "https://sqs.eu-west-1.amazonaws.com/123456789012/orders"


def sense(queue, timeout=0, **options):
    return run_task(SqsSensor(task_id="t", sqs_queue=queue.url, timeout=timeout, wait_time_seconds=0, **options))


def bodies(outcome):
    assert outcome.state == "success", outcome.error
    return [message["Body"] for message in outcome.result]


def test_only_matches_are_deleted_and_they_are_found_behind_others(moto, front):
    queue = Queue(moto)
    queue.send("not json", *({"kind": "noise", "n": n} for n in range(12)), {"kind": "done"})
    done = {"message_filtering_config": "kind", "message_filtering_match_values": ["done"]}
    outcome = sense(queue, message_filtering="JSONPath", **done)
    assert bodies(outcome) == ['{"kind": "done"}']
    assert outcome.pushed == {"messages": outcome.result}
    assert queue.size() == 13


def test_a_message_that_cannot_be_read_is_named_and_stays(moto, front):
    queue = Queue(moto, VisibilityTimeout=0)
    queue.send("not json")
    outcome = sense(queue, message_filtering="jsonpath", message_filtering_config="kind", soft_fail=True)
    assert outcome.state == "skipped" and "stays in the queue: its body is not JSON" in outcome.error
    assert queue.size() == 1 and len(front.of("ReceiveMessage")) == 2


def test_batches_are_gathered_no_more_is_received_than_wanted_and_deletes_go_by_ten(moto, front):
    queue = Queue(moto)
    queue.send(*map(str, range(25)))
    assert bodies(sense(queue, max_messages="7", num_batches=3, visibility_timeout=600)) == list(map(str, range(21)))
    assert [(each["MaxNumberOfMessages"], each["VisibilityTimeout"]) for each in front.of("ReceiveMessage")] == [
        (7, 600)
    ] * 3
    assert sorted(len(each["Entries"]) for each in front.of("DeleteMessageBatch")) == [1, 10, 10]
    assert queue.sizes() == (4, 0)
    assert len(bodies(sense(queue, delete_message_on_reception=False))) == 4
    assert queue.sizes() == (0, 4)


def test_the_failed_entries_of_a_delete_are_sent_again(moto, front):
    async def fail_one(operation, parameters, ask):
        if operation != "DeleteMessageBatch" or len(parameters["Entries"]) == 1:
            return await ask(parameters)
        failed, *others = parameters["Entries"]
        answer = json.loads((await ask(parameters | {"Entries": others})).body)
        return web.json_response(answer | {"Failed": [{"Id": failed["Id"], "SenderFault": False, "Code": "Internal"}]})

    queue, front.handle = Queue(moto), fail_one
    queue.send("a", "b", "c")
    assert bodies(sense(queue)) == ["a", "b", "c"]
    assert [len(each["Entries"]) for each in front.of("DeleteMessageBatch")] == [3, 1]
    assert queue.size() == 0


def test_the_message_of_a_part_that_comes_second_is_shown_again_at_once(moto, front):
    queue = Queue(moto, VisibilityTimeout=600)
    queue.send("a", "b")
    parts = {
        body: SqsTrigger(queue.url, message_filtering="literal", message_filtering_match_values=body) for body in "ab"
    }
    assert list(run_trigger(AnyOfTrigger(parts)).result) == ["a"]
    assert queue.sizes() == (1, 0)


def test_a_queue_that_does_not_exist_fails_the_try(moto, front):
    queue = Queue(moto)
    queue.url += "-gone"
    outcome = sense(queue, timeout=600)
    assert outcome.retryable and f"the queue {queue.name}-gone" in outcome.error and outcome.checks == 1


def test_the_urls_of_one_queue_are_one_source_and_give_the_region():
    urls = [
        URL,
        f" {URL}/\r\n",
        "https://eu-west-1.queue.amazonaws.com/123456789012/orders",
        "https://vpce-1-a.sqs.eu-west-1.vpce.amazonaws.com/123456789012/orders",
    ]
    assert {(each.source(), each.queue.aws.region_name) for each in map(SqsTrigger, urls)} == {
        ("sqs eu-west-1/123456789012/orders", "eu-west-1")
    }
    assert SqsTrigger(URL.replace("eu-west-1", "us-gov-east-1")).source() == "sqs us-gov-east-1/123456789012/orders"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sqs_queue": "orders"}, "must be a queue's URL"),
        ({"max_messages": 11}, "from 1 to 10"),
        ({"wait_time_seconds": 21}, "from 0 to 20"),
        ({"message_filtering": "regex"}, "must be one of literal"),
        ({"message_filtering": "literal"}, "needs the bodies"),
        ({"message_filtering": "jsonpath"}, "needs a path"),
        ({"message_filtering": "jsonpath", "message_filtering_config": "a[?b>1]"}, "jsonpath-ext"),
        ({"message_filtering_match_values": ["a"]}, "no effect without"),
    ],
)
def test_wrong_parameters_are_refused_in_words(options, words):
    with pytest.raises(UsageError, match=words):
        SqsTrigger(**{"sqs_queue": URL} | options)


def test_filters():
    assert [MessageFilter("literal", "done", None).matches(body) for body in ("done", "do")] == [True, False]
    large = MessageFilter("jsonpath-ext", None, "$.orders[?total > 10]")
    assert [large.matches("\ufeff" + json.dumps({"orders": [{"total": n}]})) for n in (10, 11)] == [False, True]


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@settings(max_examples=40)
@given(JSON, st.sampled_from(["a.b", "a[0]", "$..b", "a[*].b", "a[?b > 1]"]))
def test_a_body_of_any_shape_matches_or_not_or_is_unreadable(document, path):
    try:
        assert MessageFilter("jsonpath-ext", {1, "a"}, path).matches(json.dumps(document)) in (True, False)
    except Unreadable as error:
        assert "does not fit" in str(error)


async def test_a_message_whose_delete_failed_releases_no_second_wait(service, moto, front):
    async def refuse_deletes(operation, parameters, ask):
        if operation != "DeleteMessageBatch":
            return await ask(parameters)
        failed = [{"Id": each["Id"], "SenderFault": True, "Code": "Denied"} for each in parameters["Entries"]]
        return web.json_response({"Successful": [], "Failed": failed})

    async def take(dag_id):
        return [message["Body"] for message in (await service.run(dag_id)).task("t").result or ()]

    queue, passes_on, front.handle = Queue(moto, VisibilityTimeout=0), front.handle, refuse_deletes
    service.write(f"""
        from sensors import SqsSensor
        for name, mode in {MODES!r}.items():
            with DAG(name):
                SqsSensor(task_id="t", sqs_queue={queue.url!r}, timeout=0, wait_time_seconds=0, **mode)
    """)
    await service.serve(TRIGGERER_CONN_AWS_DEFAULT=front.connection())
    for mode in MODES:
        queue.send(mode)
        assert await take(mode) == [mode]
    front.handle = passes_on
    assert await take("deferrable") == []
    assert queue.size() == 0
