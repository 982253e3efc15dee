"""The kubernetes executor, as the chart sets it up. On a stand-in API server, and in slow tests on a real one."""

import json
import signal

import psutil
import pytest

from tests.deploy.chart import CHART, NAMESPACE, PREFIX, RELEASE, example
from tests.deploy.cluster import CORE, real_cluster
from tests.deploy.kubelet import Kubelet
from tests.deploy.pod_runner import TOKEN, PodRunner, stand_in_cluster
from tests.manual import pages
from tests.rig import until
from tests.rig.processes import is_gone
from tests.rig.service import PRELUDE, Service
from tests.roles.test_executors import logs
from tests.sensors.conformance.gate import Gate

DAGS = """
from sensors import AllOf, PythonSensor, TimeDeltaSensor

def linger(ti):
    mark("began", task=ti.task_id)
    while not flag(ti.task_id) and ti.try_number == 1:
        time.sleep(0.05)
    return "done"

def with_variable(name, value):
    return {"spec": {"containers": [{"name": "base", "env": [{"name": name, "value": value}]}]}}

class Ends(PythonSensor):
    def execute_complete(self, context, event):
        return os.environ["TRIGGERER_ROLES"]

with DAG("mixed"):
    deferred = dict(python_callable=lambda: True, deferrable=True)
    PythonSensor(task_id="plain", **deferred)
    AllOf(task_id="combined", sensors=[TimeDeltaSensor(task_id="part", delta=0)], deferrable=True)
    Ends(task_id="own_end", **deferred)
    PythonSensor(task_id="poke", python_callable=lambda: True)

    @task(executor_config={
        "image": "heavy:1", "resources": {"limits": {"memory": "4Gi"}},
        "pod_override": with_variable("OWN", "yes"),
    })
    def sized():
        print("the password is", Connection.get("vault").password)
        return os.environ["OWN"]

    sized()

with DAG("unstartable"):
    for name, config in dict(
        unpulled={"image": "missing"},
        unscheduled={"resources": {"requests": {"cpu": 999}}},
        misspelt={"resources": {"limit": {"cpu": 1}}},
        shapeless={"pod_override": {"spec": {"containers": "base"}}},
        broken={"pod_override": with_variable("TRIGGERER_DAGS", "x")},
    ).items():
        EmptyOperator(task_id=name, executor_config=config)

for name in ("evicted", "starved", "cancelled", "long", "late"):
    with DAG(name):
        PythonOperator(task_id=name, python_callable=linger, retries=int(name == "evicted"), retry_delay=0)
"""
DAGS += pages.example("reference/executors.md", 'DAG("training"')
PASSWORD, KEY = "open-sesame", "key-for-the-tests"


class Stage:
    def __init__(self, service, cluster, kubelet, pods, gate, token):
        self.service, self.cluster, self.kubelet, self.pods, self.gate = service, cluster, kubelet, pods, gate
        self.token = token

    async def worker(self, token=None):
        cluster = {"server": f"{self.cluster.url.rpartition(':')[0]}:{self.gate.port}"}
        cluster |= {"certificate-authority": str(self.cluster.authority)} if self.cluster.authority else {}
        settings = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token or self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.service.folder / "worker-kubeconfig").write_text(json.dumps(settings))
        return await self.kubelet.start("worker")

    async def begin(self, name):
        """Start a DAG of one task, and give its run and its process."""
        run = await self.service.client.start(name)
        return run, psutil.Process((await until(lambda: self.service.marks("began", task=name), 120))[0]["pid"])

    async def end(self, run):
        return (await self.service.client.wait(run, timeout=120)).tasks[0]

    async def owner(self, name):
        return (await self.service.sql("select node from task where name = $1", name))[0][0]


@pytest.fixture
def start_timeout():
    return 120


@pytest.fixture(params=["stand-in", pytest.param("real", marks=[pytest.mark.slow, pytest.mark.timeout(1800)])])
async def stage(request, start_timeout, helm, tool, postgres, tmp_path):
    async with (
        real_cluster(tool, tmp_path) if request.param == "real" else stand_in_cluster() as cluster,
        Service(tmp_path / "service", await postgres.new_database()) as service,
        Gate(int(cluster.url.rpartition(":")[2]), open=True) as gate,
    ):
        values = example("pods") | {
            "config": {"executor": "kubernetes", "kubernetesStartTimeout": start_timeout, "lease": 2},
            "database": {"url": service.url},
            "secrets": {"secretKey": KEY},
            "dags": {"files": {"dag.py": PRELUDE + DAGS}},
        }
        token = TOKEN
        if request.param == "real":  # With no more rights than the chart gives.
            cluster.helm("install", RELEASE, CHART, values=values)
            asked = await cluster.ask(f"{CORE}/serviceaccounts/{PREFIX}-worker/token", {"spec": {}})
            token = asked["status"]["token"]
        service.write(DAGS)
        service.environment["KUBECONFIG"] = str(service.folder / "worker-kubeconfig")
        service.environment["AIRFLOW_CONN_VAULT"] = f"x://a:{PASSWORD}@h"
        await service.serve("--roles", "scheduler,triggerer")
        kubelet = Kubelet(helm.render(values), service)
        async with PodRunner(cluster, kubelet) as pods:
            yield Stage(service, cluster, kubelet, pods, gate, token)
        for process in service.processes:
            print(f"--- {process.log_path.name}\n{process.log[-4000:]}")


async def test_each_step_gets_a_pod_but_a_plain_deferred_sensors(stage):
    await stage.worker()
    result = await stage.service.run("mixed")
    assert result.state == "success", result
    assert (result.task("sized").result, result.task("own_end").result) == ("yes", "task")
    assert {task.task_id: len(stage.pods.of(task.task_id)) for task in result.tasks} == {
        "plain": 0, "combined": 0, "own_end": 1, "poke": 1, "sized": 1,
    }  # fmt: skip
    [sized], [usual] = (stage.pods.of(name) for name in ("sized", "poke"))
    own, usual = sized["spec"]["containers"][0], usual["spec"]["containers"][0]
    assert (own["image"], own["resources"]["limits"]) == ("heavy:1", {"memory": "4Gi"})
    assert usual["resources"]["limits"] == {"memory": "1Gi"} and own["env"][:-1] == usual["env"]
    assert own["args"][0] == "step" and own["args"][1].isdigit()
    assert not any(secret in json.dumps(stage.pods.seen) for secret in (KEY, PASSWORD, stage.service.url))
    assert f"pod {sized['metadata']['name']}\n" in (log := await logs(stage.service, "sized"))
    assert "the password is ***\n" in log
    assert (await stage.service.run("training")).state == "success"
    assert stage.pods.of("train")[0]["spec"]["containers"][0]["resources"]["limits"] == {"memory": "16Gi"}
    await until(stage.pods.none_is_left)


@pytest.mark.parametrize("start_timeout", [6])
async def test_a_pod_that_cannot_start_ends_the_try_with_its_reason(stage):
    await stage.worker()
    task = (await stage.service.run("unstartable")).task
    assert "cannot start its container base (ErrImagePull: missing: not found)" in task("unpulled").error
    assert "START_TIMEOUT: it cannot be scheduled (Unschedulable: Insufficient cpu)" in task("unscheduled").error
    assert "Insufficient cpu" in await logs(stage.service, "unscheduled")
    assert "unknown field" in task("misspelt").error and "resources.limit" in task("misspelt").error
    assert "must have the form of a Pod" in task("shapeless").error
    assert "exit with code 2" in task("broken").error and "x is not a folder" in task("broken").error
    await until(stage.pods.none_is_left)


async def test_eviction_and_lack_of_memory_end_the_try_and_cancelling_deletes_the_pod(stage):
    await stage.worker()
    (starved, _), (evicted, _), (cancelled, process) = [
        await stage.begin(name) for name in ("starved", "evicted", "cancelled")
    ]
    stage.pods.run_out_of_memory("starved")
    await stage.pods.evict("evicted")
    await stage.service.client.cancel(cancelled)
    assert "ran out of memory (OOMKilled) at its limit of 1Gi" in (await stage.end(starved)).error
    task = await stage.end(evicted)
    assert (task.state, task.try_number) == ("success", 2)
    [(error,)] = await stage.service.sql("select error from attempt where error like '%evicted%'")
    assert "was evicted (EvictionByEvictionAPI: a drain)" in error
    await until(stage.pods.none_is_left)
    assert is_gone(process)


async def test_pods_outlive_a_stopped_a_frozen_and_a_killed_node_and_the_next_adopts_them(stage):
    async def adopts(node):
        async def has_it():
            return await stage.owner("long") == node.id

        await until(has_it)

    first = await stage.worker()
    (run, process), (late, _), (cancelled, unwanted) = [
        await stage.begin(name) for name in ("long", "late", "cancelled")
    ]
    assert await first.stop() == 0
    stage.service.raise_flag("late")  # It ends, and another is cancelled, while there is no worker at all.
    await stage.service.client.cancel(cancelled)
    await until(lambda: is_gone(unwanted))
    frozen = await stage.worker()
    await adopts(frozen)
    assert (await stage.end(late)).result == "done"

    frozen.signal(signal.SIGSTOP)
    killed = await stage.worker()
    await adopts(killed)
    frozen.signal(signal.SIGCONT)
    await until(lambda: frozen.events("silent past its lease"))
    killed.kill()
    await adopts(frozen)

    # As if the reply to that adoption had been lost: the step must not go back to the queue, and run twice.
    await stage.service.sql("select reconcile(id, session, '{}') from node where id = $1", frozen.id)
    await until(lambda: len(frozen.events("adopted the pods")) == 3)

    assert not is_gone(process)
    stage.service.raise_flag("long")
    task = await stage.end(run)
    assert (task.result, task.try_number, len(stage.pods.of("long"))) == ("done", 1, 1)
    assert len(stage.service.marks("began")) == 3
    await until(stage.pods.none_is_left)
    assert not await stage.service.sql("select from remote_step")


async def test_a_wrong_token_fails_at_once_an_outage_waits_and_others_pods_stay(stage):
    stage.service.raise_flag("long")
    refused = await stage.worker("wrong-token")
    assert "the API server says: Unauthorized" in (await stage.service.run("long")).tasks[0].error
    refused.kill()

    labels = {"triggerer/installation": "another", "triggerer/ticket": "1", "triggerer/task": "foreign"}
    foreign = stage.kubelet.manifests.task_pod | {
        "metadata": {"name": "foreign", "namespace": NAMESPACE, "labels": labels}
    }
    foreign["spec"]["containers"][0]["image"] = "missing"
    await stage.cluster.ask(f"{CORE}/pods", foreign)
    stage.gate.open = False
    await stage.worker()
    run = await stage.service.client.start("long")

    async def says_so():
        return "the API server cannot be reached" in await logs(stage.service, "long")

    async def only_foreign_is_left():
        return set(await stage.pods.present()) == {"foreign"}

    await until(says_so)
    stage.gate.open = True
    task = await stage.end(run)
    assert (task.state, task.try_number) == ("success", 1)
    await until(only_foreign_is_left)


@pytest.mark.slow
async def test_a_pod_that_no_worker_of_its_queue_can_adopt_is_given_up(stage):
    node = await stage.worker()
    run, process = await stage.begin("long")
    await node.stop()
    await stage.service.serve("--roles", "worker", "--lease", "1")
    assert "no other has adopted its pod" in (await stage.end(run)).error
    await until(lambda: is_gone(process))
