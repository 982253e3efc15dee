"""A wait that is being moved between loops runs in both for a moment."""

from tests.rig import until


async def test_of_two_events_of_one_claim_only_the_stored_one_is_acknowledged(service):
    service.write("""
        class Blocks(BaseTrigger):
            async def run(self):
                message = "from the new loop" if flag("started") else "from the old loop"
                if message == "from the old loop":
                    open(os.path.join(os.environ["FLAGS"], "started"), "w").close()
                    while not flag("moving"):
                        time.sleep(0.02)
                    await asyncio.sleep(0)  # The supervisor sees a turn, and moves the wait.
                    while not flag("stored"):
                        time.sleep(0.02)
                async def ack():
                    mark("acked", message=message)
                yield TriggerEvent(message, ack=ack)
            async def cleanup(self):
                mark("cleaned")
        class Defers(BaseOperator):
            def execute(self, context):
                self.defer(Blocks())
            def execute_complete(self, context, event):
                return event
        with DAG("d"):
            Defers(task_id="t")
    """)
    node = await service.serve("--lease", 60)
    run = await service.client.start("d")
    await until(lambda: node.events("moving a kind of trigger"))
    service.raise_flag("moving")
    assert (await service.client.wait(run, timeout=30)).tasks[0].result == "from the new loop"
    service.raise_flag("stored")
    await until(lambda: len(service.marks("cleaned")) == 2, 20)  # Neither is left waiting for its answer.
    assert [mark["message"] for mark in service.marks("acked")] == ["from the new loop"]
