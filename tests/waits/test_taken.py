"""What a wait has taken is a record of its own, which is stored with an event that is used, and else not."""

import pytest

TAKES = """
from sensors import AllOf, AnyOf
from triggerer.sdk import Receipt, Taken

class TakesTrigger(PollingTrigger):
    def __init__(self, number):
        self.number = number

    async def check(self):
        async def ack(): pass
        return TriggerEvent(self.number, ack=Receipt(Taken(messages=(self.number,)), ack))

class Takes(BaseSensorOperator):
    def build_trigger(self, context):
        return TakesTrigger(int(self.task_id))
"""


async def taken(service):
    return [row[0] for row in await service.sql("select fingerprint from taken_message order by 1")]


@pytest.mark.parametrize("mode", ["mode='poke'", "mode='reschedule'", "deferrable=True"])
async def test_only_events_that_are_used_count_as_taken(service, mode):
    service.write(f"""{TAKES}
with DAG("d"):
    Takes(task_id="1", {mode})
    AllOf(task_id="all", sensors=[Takes("2"), AllOf(task_id="inner", sensors=[Takes("3"), Takes("4")])], {mode})
    AnyOf(task_id="any", sensors=[Takes("5"), Takes("6"), AnyOf(task_id="inner", sensors=[Takes("7")])], {mode})
""")
    await service.serve()
    assert (await service.run("d")).state == "success"
    assert await taken(service) == [1, 2, 3, 4, 5]


async def test_text_in_a_users_state_is_never_read_as_a_record(service):
    service.write(f"""{TAKES}
from triggerer import current_wait

class NotesTrigger(TakesTrigger):
    async def check(self):
        current_wait.get().state["note"] = "taken messages 99; positions {"a" * 32} orders 0:5:5;"
        return await super().check()

class Notes(BaseSensorOperator):
    def build_trigger(self, context):
        return NotesTrigger(1)

with DAG("d"):
    Notes(task_id="notes", deferrable=True)
""")
    await service.serve()
    assert (await service.run("d")).state == "success"
    assert await taken(service) == [1]
    assert not await service.sql("select from log_position")
