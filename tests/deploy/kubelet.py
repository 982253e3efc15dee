"""Runs rendered pods as local processes. It changes only what a container would isolate: addresses and paths."""

import asyncio
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.deploy.chart import ROOT
from tests.rig import free_port, until
from tests.rig.service import Process

ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1])


class Kubelet:
    def __init__(self, manifests, service):
        self.manifests, self.service = manifests, service
        self.addresses = {}  # The local address of each Service's HOST:PORT.
        self._pods = 0

    def _local(self, text):
        for address, local in self.addresses.items():
            text = text.replace(address, local)
        return text

    def _command(self, container):
        words = [*container.get("command", ENTRYPOINT), *map(self._local, container.get("args", ()))]
        return words[words.index("--") + 1 :] if words[0] == "tini" else words

    def _mount(self, pod, container):
        """A new folder for a pod's file system, with its ConfigMaps laid out as Kubernetes does it."""
        self._pods += 1
        root, volumes = self.service.folder / f"pod-{self._pods}", {each["name"]: each for each in pod["volumes"]}
        maps = {each["metadata"]["name"]: each["data"] for each in self.manifests.of("ConfigMap").values()}
        for mount in container["volumeMounts"]:
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True)
            if source := volumes[mount["name"]].get("configMap"):
                (folder / "..version").mkdir()
                (folder / "..data").symlink_to("..version")
                for name, text in maps[source["name"]].items():
                    (folder / "..data" / name).write_text(text)
                    (folder / name).symlink_to(f"..data/{name}")
        (root / "opt/triggerer/dags").mkdir(parents=True, exist_ok=True)  # The image has it.
        return root

    def _environment(self, pod, container):
        root, given = self._mount(pod, container), {}
        for variable in container["env"]:
            if source := variable.get("valueFrom", {}).get("secretKeyRef"):
                secret = self.manifests.secret(source["name"])
                if source["key"] in secret or not source.get("optional"):
                    given[variable["name"]] = secret[source["key"]]
            else:
                value = self._local(re.sub(r"\$\((\w+)\)", lambda name: given[name[1]], variable["value"]))
                given[variable["name"]] = f"{root}{value}" if value.startswith("/") else value
        ports = {each["name"]: str(each["containerPort"]) for each in container.get("ports", ())}
        if ports:
            assert (given["TRIGGERER_HOST"], given["TRIGGERER_PORT"]) == ("0.0.0.0", ports["http"])
            assert given.get("TRIGGERER_WEB_PORT") == ports.get("web")
        if "web" in ports:
            given["TRIGGERER_WEB_PORT"] = str(free_port())
        machine = {name: value for name, value in self.service.environment.items() if "TRIGGERER_" not in name}
        path = f"{Path(sys.executable).parent}:{machine['PATH']}"
        return machine | given | {"TRIGGERER_HOST": "127.0.0.1", "TRIGGERER_PORT": "0", "PATH": path}

    async def run(self, pod, container):
        """Run a container to its end."""
        environment = self._environment(pod, container)
        return await asyncio.to_thread(
            subprocess.run, self._command(container), env=environment, capture_output=True, text=True, timeout=120
        )

    def spawn(self, pod, container, **streams):
        return subprocess.Popen(self._command(container), env=self._environment(pod, container), **streams)

    async def start(self, role):
        """Start one of a Deployment's pods, and return it once its probes pass."""
        container = self.manifests.container(role)
        program, *arguments = self._command(container)
        assert program == "triggerer"
        environment = self._environment(self.manifests.pod(role), container)
        process = Process(arguments, environment, self.service.folder / f"{role}-{self._pods}.log")
        self.service.processes.append(process)

        def listening():
            assert process.popen.poll() is None, process.log
            return process.events("serving")

        [serving] = await until(listening)
        process.port, process.id = serving["port"], serving["node"]
        process.ports = {"http": process.port, "web": environment.get("TRIGGERER_WEB_PORT")}
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            await until(lambda probe=probe: self.passes(role, process, probe))
        return process

    async def passes(self, role, process, probe):
        container = self.manifests.container(role)
        request = container[probe]["httpGet"]
        assert request["port"] in [port["name"] for port in container["ports"]]
        return (await process.get(request["path"]))[0] == 200

    async def stop(self, role, process):
        """Stop a pod as a deletion does, and give its exit code."""
        if hook := self.manifests.container(role).get("lifecycle", {}).get("preStop"):
            await asyncio.to_thread(subprocess.run, hook["exec"]["command"], check=True)
        process.signal(signal.SIGTERM)
        return await process.exited(self.manifests.pod(role)["terminationGracePeriodSeconds"])
