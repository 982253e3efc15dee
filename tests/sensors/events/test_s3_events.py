"""S3's notifications in each of their forms, and the example that starts a run for each object."""

import json
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rig import until
from tests.sensors.events.queues import Queue
from triggerer import values
from triggerer.testing import run_trigger
from triggers import S3EventTrigger
from triggers.s3.notifications import read_notification
from triggers.sqs.filter import Unreadable

URL = "https://sqs.eu-west-1.amazonaws.com/123456789012/landing"
TIME = "2027-01-02T03:04:05Z"


def direct(*keys, name="ObjectCreated:Put", sequencer="0A", bucket="lake"):
    items = [{"key": quote_plus(key, "/"), "size": 4, "eTag": "abc", "sequencer": sequencer} for key in keys]
    about = [{"bucket": {"name": bucket}, "object": item} for item in items]
    return json.dumps({"Records": [{"eventName": name, "eventTime": TIME, "s3": each} for each in about]})


def through_sns(key):
    return json.dumps({"Type": "Notification", "Message": direct(key)})


def through_eventbridge(key):
    detail = {"bucket": {"name": "lake"}, "object": {"key": key, "size": 4, "etag": "abc", "sequencer": "0A"}}
    return json.dumps({"source": "aws.s3", "detail-type": "Object Created", "time": TIME, "detail": detail})


def keys(trigger, body, message_id="m"):
    events = trigger.read({"Body": body, "MessageId": message_id})
    return events and {event.payload["key"]: event.key for event in events}


@settings(max_examples=50)
@given(st.text(min_size=1, max_size=20) | st.sampled_from(["a b+c%20d/é=1.csv", "%2B"]))
def test_any_key_comes_through_each_route_as_it_was_written(key):
    expected = {"event": "created", "bucket": "lake", "key": key, "size": 4, "etag": "abc", "version_id": None}
    expected |= {"sequencer": "0A", "time": datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)}
    for route in (direct, through_sns, through_eventbridge):
        assert read_notification(route(key)) == [expected]


def test_filters_apply_to_each_record_and_a_repeat_from_s3_has_the_same_key():
    trigger = S3EventTrigger(URL, bucket_name="lake", prefix="in/", pattern="*.csv")
    assert list(keys(trigger, direct("in/a.csv", "in/b.tmp", "out/c.csv", "in/d/e.csv"))) == ["in/a.csv", "in/d/e.csv"]
    assert keys(trigger, direct("in/a.csv", bucket="other")) is None
    assert keys(trigger, removal := direct("in/a.csv", name="ObjectRemoved:Delete")) is None
    assert list(keys(S3EventTrigger(URL, events=["Removed"]), removal)) == ["in/a.csv"]
    assert keys(trigger, direct("in/a.csv"), "one") == keys(trigger, through_sns("in/a.csv"), "two")
    assert keys(trigger, direct("in/a.csv")) != keys(trigger, direct("in/a.csv", sequencer="0B"))


@pytest.mark.parametrize("body", ["", "[]", "null", '{"Records": 1}', '{"Type": "Notification", "Message": {}}'])
def test_another_kind_of_message_is_unreadable(body):
    with pytest.raises(Unreadable):
        read_notification(body)


@settings(max_examples=50)
@given(
    st.sampled_from(['"lake"', '"k"', "4", '"abc"', '"0A"', f'"{TIME}"']), st.sampled_from([None, [], {}, 1e999, "x"])
)
def test_a_damaged_notification_is_unreadable_or_gives_events_that_can_be_stored(part, damage):
    with suppress(Unreadable):
        for record in read_notification(direct("k").replace(f": {part}", f": {json.dumps(damage)}")):
            assert values.decode(values.encode(record, "a record"))["key"] in ("k", "x")


def test_a_task_can_defer_to_the_trigger(moto, front):
    queue = Queue(moto)
    queue.send(direct("a", "b"))
    assert [record["key"] for record in run_trigger(S3EventTrigger(queue.url)).result] == ["a", "b"]
    assert queue.size() == 0


async def test_the_example_starts_a_run_for_each_object(service, moto):
    async def results():
        rows = await service.sql("select result from task where name = 'count_rows' and state = 'success' order by id")
        return [values.decode(row[0]) for row in rows]

    queue, bucket = Queue(moto), moto.new_bucket()
    notifications = {"QueueConfigurations": [{"QueueArn": queue.arn, "Events": ["s3:ObjectCreated:*"]}]}
    moto.client("s3").put_bucket_notification_configuration(Bucket=bucket, NotificationConfiguration=notifications)
    moto.put(bucket, "incoming/day 1+2 é.csv", b"id\r\n1\r\n2\r\n")
    shutil.copy(Path(__file__).parents[3] / "examples" / "bucket_events.py", service.dags)
    await service.serve("--slots", "1", LANDING_QUEUE_URL=queue.url, TRIGGERER_CONN_AWS_DEFAULT=moto.connection())
    moto.put(bucket, "incoming/notes.txt")
    moto.put(bucket, "incoming/day 3.csv", b"id\n3\n")
    await service.reach("success", 4)
    assert await results() == [{"incoming/day 1+2 é.csv": 2}, {"incoming/day 3.csv": 1}]
    await until(lambda: queue.size() == 1, step=0.2)  # S3's test message has gone too.
