"""The manual's install, typed against a real kube-apiserver on loopback. The pods are local processes."""

import asyncio
import json
from pathlib import Path

import pytest
from aiohttp import web

from tests.deploy.chart import CHART, NAMESPACE, ROLES, Helm, Manifests, example
from tests.deploy.cluster import APPS, CORE, real_cluster
from tests.deploy.kubelet import Kubelet
from tests.manual.pages import named
from tests.manual.reader import Reader
from tests.rig import until
from tests.rig.standin import StandIn, certified

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

KINDS = {"Deployment": f"{APPS}/deployments", "Secret": f"{CORE}/secrets", "ConfigMap": f"{CORE}/configmaps"}


async def report_ready(cluster):
    """As the Deployments' controller would."""
    for deployment in (await cluster.objects(KINDS["Deployment"])).values():
        counts = "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"
        status = dict.fromkeys(counts, deployment["spec"]["replicas"])
        status["observedGeneration"] = deployment["metadata"]["generation"]
        status["conditions"] = [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ]
        await cluster.set_status(f"{KINDS['Deployment']}/{deployment['metadata']['name']}", status)


async def run_deployments(cluster, service):
    """Start each Deployment's pods, and report it ready."""

    async def all_made():
        return len(await cluster.objects(KINDS["Deployment"])) == len(ROLES)

    await until(all_made, timeout=600, step=1)
    found = [each | {"kind": kind} for kind, path in KINDS.items() for each in (await cluster.ask(path))["items"]]
    kubelet = Kubelet(Manifests(found), service)
    for name, deployment in kubelet.manifests.of("Deployment").items():
        pod, replicas = kubelet.manifests.pod(name), deployment["spec"]["replicas"]
        for container in pod.get("initContainers", ()):
            assert (await kubelet.run(pod, container)).returncode == 0
        started = [await kubelet.start(name) for _ in range(replicas)]
        if web_port := started[0].ports["web"]:
            [port] = (await cluster.ask(f"{CORE}/services/{name}"))["spec"]["ports"]
            kubelet.addresses[f"{name}:{port['port']}"] = f"127.0.0.1:{web_port}"
    await report_ready(cluster)
    return kubelet


async def run_release(cluster, service, logs):
    """Run the Deployments, and then the pod that `helm test` makes. The API server asks `logs` for its output."""
    await cluster.ask("/api/v1/nodes", {"metadata": {"name": "here"}})
    address, endpoint = {"type": "InternalIP", "address": "127.0.0.1"}, {"kubeletEndpoint": {"Port": logs.port}}
    await cluster.set_status("/api/v1/nodes/here", {"addresses": [address], "daemonEndpoints": endpoint})
    kubelet = await run_deployments(cluster, service)
    [(name, pod)] = (await until(lambda: cluster.objects(f"{CORE}/pods"), timeout=600, step=1)).items()
    await cluster.ask(f"{CORE}/pods/{name}/binding", {"metadata": {"name": name}, "target": {"name": "here"}})
    done = await kubelet.run(pod["spec"], pod["spec"]["containers"][0])
    logs.intercept = lambda request: web.Response(text=done.stdout + done.stderr)
    await cluster.set_status(f"{CORE}/pods/{name}", {"phase": "Failed" if done.returncode else "Succeeded"})
    return kubelet


async def follow_the_runbook(reader, cluster, kubelet, server):
    """`server` stands in for the kubelet of a scheduler's pod."""

    async def execute(request):
        await (stream := web.WebSocketResponse(protocols=["v5.channel.k8s.io"])).prepare(request)
        container = template["spec"]["containers"][0] | {"command": request.query.getall("command"), "args": []}
        done = await kubelet.run(template["spec"], container)
        await stream.send_bytes(b"\x01" + (done.stdout + done.stderr).encode())
        await stream.send_bytes(b"\x03" + json.dumps({"status": "Failure" if done.returncode else "Success"}).encode())
        await stream.close()
        return stream

    server.intercept = execute
    template = (await cluster.ask(f"{KINDS['Deployment']}/triggerer-scheduler"))["spec"]["template"]
    metadata, spec = template["metadata"] | {"name": "a-scheduler"}, template["spec"] | {"nodeName": "here"}
    await cluster.ask(f"{CORE}/pods", {"metadata": metadata, "spec": spec})
    await cluster.set_status(f"{CORE}/pods/a-scheduler", {"phase": "Running"})
    assert b"a-scheduler" in await reader.type(named("kubectl get pods"))
    assert b"secret 'waits-db'" in await reader.type(named("kubectl describe pod"))
    status = await reader.type(named("kubectl exec deploy/triggerer-scheduler --") + " triggerer status --json")
    assert b'"default_pool"' in status


async def rotate_the_key_and_leave(reader, cluster):
    async def key():
        return (await cluster.secrets())["secret-key"]

    old = await key()
    upgrade = named(
        "helm upgrade RELEASE CHART --reuse-values --wait --set-literal secrets.secretKey=NEW,OLD",
        RELEASE="triggerer", CHART=CHART, NEW="new", OLD=old,
    )  # fmt: skip
    for command, keys in ((upgrade, f"new,{old}"), (upgrade.removesuffix(f",{old}"), "new")):
        typing = asyncio.create_task(reader.type(command))
        while not (await asyncio.wait([typing], timeout=1))[0]:
            await report_ready(cluster)
        await typing
        assert await key() == keys
    await reader.type(f"{named('helm rollback')} triggerer")
    assert await key() == f"new,{old}"
    assert b"kind: Deployment" in await reader.type(f"{named('helm template')} triggerer {CHART} -f values.yaml")
    await reader.type(f"{named('helm uninstall')} triggerer")
    assert not await cluster.templates() and await key() == f"new,{old}"


async def test_the_manuals_values_install_and_its_commands_work_on_the_release(tool, service, tmp_path):
    tool("kubectl")
    helm, values = Helm(tool("helm"), tmp_path), example("manual")
    secrets = {values["database"]["existingSecret"]: {"uri": service.url}, values["connectionsSecret"]: {"in": "fs://"}}
    environment = helm.environment | {"HELM_NAMESPACE": NAMESPACE}
    async with (
        real_cluster(tool, tmp_path) as cluster,
        Reader(tmp_path, environment, programs=Path(helm.program).parent) as reader,
    ):
        for name, data in secrets.items():
            await cluster.ask(KINDS["Secret"], {"metadata": {"name": name}, "stringData": data})
        await reader.check_out()
        with StandIn(certified(tmp_path)[0]) as logs:
            async with asyncio.TaskGroup() as group:
                running = group.create_task(run_release(cluster, service, logs))
                shown = await reader.follow("docs/how-to/deploy.md#install")
            assert "Open the UI" in shown and "ok: 8 nodes, with the roles scheduler, triggerer, web, worker" in shown
            await follow_the_runbook(reader, cluster, running.result(), logs)
        await rotate_the_key_and_leave(reader, cluster)
