"""The DAG file of `records.py`. The dump was made with it, so a change here needs a new dump."""

SOURCE = """
from decimal import Decimal
from triggerer.authoring.trigger import current_wait

def flagged(task_id):
    return sensors.PythonSensor(task_id=task_id, python_callable=lambda: PokeReturnValue(flag("go"), "late"))

def only_before(task_id):
    "It would never pass again after the upgrade."
    return sensors.PythonSensor(task_id=task_id, python_callable=lambda: PokeReturnValue(not flag("new"), "early"))

with DAG("combined"):
    for name, mode in MODES.items():
        sensors.AllOf(task_id=f"flat_{name}", sensors=[only_before("passed"), flagged("open")], **mode)
        inner = sensors.AllOf(task_id="inner", sensors=[only_before("passed"), flagged("open")])
        far = sensors.DateTimeSensor(task_id="far", target_time="2999-01-01")
        either = sensors.AnyOf(task_id="either", sensors=[far, inner])
        signal = sensors.WebhookSensor(task_id="signal", name="part")
        sensors.AllOf(task_id=f"nested_{name}", sensors=[either, signal], **mode)

class Remembers(BaseSensorOperator):
    def poke(self, context):
        if not flag("new"):
            context["state"]["kept"] = ("early\\nü", Decimal("1.50"), date(2020, 2, 29))
        return PokeReturnValue(flag("go"), context["state"].get("kept"))

with DAG("state"):
    for name, mode in MODES.items():
        Remembers(task_id=name, **mode)

class Flag(BaseTrigger):
    def __init__(self, name, value=None):
        self.name, self.value = name, value
    async def run(self):
        while not flag(self.name):
            await asyncio.sleep(0.2)
        yield TriggerEvent(self.value)
    async def on_kill(self, reason):
        mark("kill", value=self.value, reason=reason)

class ByHand(BaseOperator):
    def __init__(self, trigger, **kwargs):
        super().__init__(**kwargs)
        self.trigger = trigger
    def execute(self, context):
        print("before the wait")
        context["ti"].xcom_push("pushed", {1, 2})
        context["state"]["job"] = 7
        self.defer(self.trigger, "resume", {"since": timedelta(days=1), "raw": b"\\0"})
    def resume(self, context, event, since, raw):
        print("after the wait")
        return event, since, raw, context["state"]["job"], context["ti"].xcom_pull(self.task_id, key="pushed")

with DAG("by_hand"):
    ByHand(Flag("go", Decimal(3)), task_id="own")
    ByHand(triggers.AllOfTrigger({"now": triggers.TimeDeltaTrigger(0), "flag": Flag("go", 4)}), task_id="both")

class Message(PollingTrigger):
    "It comes once, before the upgrade."
    async def check(self):
        async def ack():
            mark("acked")
        return NotYet("it is gone") if flag("new") else TriggerEvent("only copy", ack=ack)

class Wraps(BaseSensorOperator):
    def build_trigger(self, context):
        return Message()
    def execute(self, context):
        return self.load(super().execute(context))
    def execute_complete(self, context, event):
        return self.load(event)
    def load(self, message):
        if not flag("new"):
            raise ValueError("the warehouse is away")
        return message

class WrapsCombined(sensors.AllOf):
    load = Wraps.load
    def execute_complete(self, context, event):
        return self.load(event)

class Receives(BaseSensorOperator):
    build_trigger = Wraps.build_trigger

with DAG("retry", default_args=dict(retries=1, retry_delay=MODES["poke"]["timeout"])):
    for name, mode in MODES.items():
        Wraps(task_id=f"own_{name}", **mode)
        WrapsCombined(task_id=f"parts_{name}", sensors=[Receives(task_id="message")], **mode)

class SignalledTwice(BaseOperator):
    def execute(self, context):
        self.defer(triggers.WebhookTrigger("twice"), kwargs={"got": []})
    def execute_complete(self, context, event, got):
        return [*got, event] if got else self.defer(triggers.WebhookTrigger("twice"), kwargs={"got": [event]})

with DAG("signalled_twice"):
    SignalledTwice(task_id="t")
for name in ("early", "consumed"):
    with DAG(name):
        sensors.WebhookSensor(task_id="t", name=name, **MODES["deferrable"])

class Counts(BaseTrigger):
    "Its events have no key, so only its cursor keeps them from coming again."
    async def run(self):
        state = current_wait.get().state
        while True:
            if state.get("last", 0) < (4 if flag("go") else 2):
                state["last"] = state.get("last", 0) + 1
                yield TriggerEvent(state["last"])
            await asyncio.sleep(0.2)

def watch(name, trigger, **options):
    with DAG(name, schedule=Asset(name, watchers=[AssetWatcher("w", trigger)]), **options):
        task(lambda events: mark("events", asset=name, payloads=[event.payload for event in events]), task_id="t")()

watch("counts", Counts(), is_paused_upon_creation=True)
watch("signals", triggers.WebhookTrigger("watched"), is_paused_upon_creation=True)

def note(kind):
    return lambda context: mark("callback", of=kind, task=context["ti"].task_id, state=context["ti"].state)

with DAG("callbacks", on_failure_callback=note("dag"), default_args=dict(queue="aside")):
    ByHand(Flag("never", "job 1"), task_id="t", on_failure_callback=note("task"))

with DAG("pooled"):
    for number in range(3):
        ByHand(Flag("go"), task_id=f"t{number}", pool="narrow")

for name, options in {
    "missed": dict(schedule="@yearly"),
    "ahead": dict(schedule=timedelta(days=36500), start_date=datetime(2020, 1, 1), timezone="Europe/Berlin"),
}.items():
    with DAG(name, **options):
        EmptyOperator(task_id="t")

@task(retries=1, retry_delay=0)
def extract(try_number):
    print("try", try_number, "ü")
    return 1 / (try_number - 1)

@task
def load(rows, conf):
    if conf["breaks"] and not flag("new"):
        raise ValueError("the disk is full")
    return rows + 1

@task
def skips():
    raise SkipTask("not today")

for name in ("finished", "failed"):
    with DAG(name):
        [load(extract()), skips()] >> EmptyOperator(task_id="end", trigger_rule="none_failed")
"""
