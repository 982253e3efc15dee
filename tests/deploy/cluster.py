"""A real kube-apiserver on loopback, with no kubelet. Needs etcd, and `.ci/helm --api-server`."""

import base64
import contextlib
import json
import secrets
import subprocess

import aiohttp
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.deploy.chart import NAMESPACE, PREFIX, Helm
from tests.rig import free_port, until

CORE, APPS = f"/api/v1/namespaces/{NAMESPACE}", f"/apis/apps/v1/namespaces/{NAMESPACE}"
CUSTOM_KINDS = {
    "keda.sh/v1alpha1": ("ScaledObject", "TriggerAuthentication"),
    "monitoring.coreos.com/v1": ("PodMonitor", "PrometheusRule"),
}


class Cluster:
    def __init__(self, http, helm, url, authority):
        self.http, self._helm, self.url, self.authority = http, helm, url, authority

    def helm(self, *arguments, values=None):
        done = self._helm.run(*arguments, values=values)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refusal(self, *arguments, values):
        done = self._helm.run(*arguments, values=values)
        assert done.returncode != 0
        return done.stderr

    async def ask(self, path, body=None):
        async with self.http.request("POST" if body else "GET", path, json=body) as reply:
            assert reply.ok, await reply.text()
            return await reply.json()

    async def set_status(self, path, status):
        kind = {"Content-Type": "application/merge-patch+json"}
        async with self.http.patch(f"{path}/status", json={"status": status}, headers=kind) as reply:
            assert reply.ok, await reply.text()

    async def objects(self, path):
        found = (await self.ask(path))["items"]
        return {each["metadata"]["name"].removeprefix(f"{PREFIX}-"): each for each in found}

    async def secrets(self):
        found = await self.objects(f"{CORE}/secrets?fieldSelector=type=Opaque")
        return {key: base64.b64decode(text).decode() for each in found.values() for key, text in each["data"].items()}

    async def templates(self):
        found = await self.objects(f"{APPS}/deployments") | await self.objects(f"{APPS}/statefulsets")
        return {name: each["spec"]["template"] for name, each in found.items()}

    async def admit_pods(self):
        """The namespace enforces the restricted Pod Security Standard, which only a pod is checked against."""
        for name, template in (await self.templates()).items():
            if name == "postgresql":  # A StatefulSet's controller adds its claims.
                template["spec"]["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
            await self.ask(f"{CORE}/pods?dryRun=All", template | {"metadata": template["metadata"] | {"name": "trial"}})

    async def define_custom_kinds(self):
        """Stand-ins that take any fields, where the operators would install their own."""
        for api, kinds in CUSTOM_KINDS.items():
            group, version = api.split("/")
            schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
            for kind in kinds:
                spec = {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                    "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
                }
                definition = {"metadata": {"name": f"{kind.lower()}s.{group}"}, "spec": spec}
                await self.ask("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)


@contextlib.contextmanager
def running(command, log):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.asynccontextmanager
async def real_cluster(tool, tmp_path):
    store, peers, port, token = *(f"http://127.0.0.1:{free_port()}" for _ in "ab"), free_port(), secrets.token_hex()
    (tmp_path / "tokens").write_text(f"{token},admin,1,system:masters\n")
    (key := tmp_path / "key.pem").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
    )
    etcd = [
        tool("etcd"), f"--data-dir={tmp_path}/etcd",
        f"--listen-client-urls={store}", f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}", f"--initial-cluster=default={peers}",
    ]  # fmt: skip
    server = [
        tool("kube-apiserver"), f"--etcd-servers={store}", f"--cert-dir={tmp_path}", f"--secure-port={port}",
        "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
        f"--token-auth-file={tmp_path}/tokens", "--service-cluster-ip-range=10.0.0.0/24",
        f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://127.0.0.1", "--authorization-mode=RBAC",
        "--feature-gates=TranslateStreamCloseWebsocketRequests=false",  # So that a stand-in kubelet needs no SPDY.
    ]  # fmt: skip
    helm, url = Helm(tool("helm"), tmp_path), f"https://127.0.0.1:{port}"
    settings = {
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": "apiserver.crt"}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": NAMESPACE}}],
        "current-context": "test",
    }
    helm.kubeconfig.write_text(json.dumps(settings))
    headers, connector = {"Authorization": f"Bearer {token}"}, aiohttp.TCPConnector(ssl=False, force_close=True)
    with running(etcd, tmp_path / "etcd.log"), running(server, tmp_path / "server.log") as process:
        async with aiohttp.ClientSession(url, headers=headers, connector=connector) as http:

            async def ready():
                assert process.poll() is None, (tmp_path / "server.log").read_text()[-3000:]
                with contextlib.suppress(aiohttp.ClientError):
                    async with http.get("/readyz") as reply:
                        return reply.ok

            await until(ready, timeout=600, step=1)
            cluster = Cluster(http, helm, url, tmp_path / "apiserver.crt")
            labels = {"pod-security.kubernetes.io/enforce": "restricted"}
            await cluster.ask("/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": labels}})
            await cluster.ask(f"{CORE}/serviceaccounts", {"metadata": {"name": "default"}})
            await cluster.define_custom_kinds()
            yield cluster
