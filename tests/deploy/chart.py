"""Real Helm on the chart, and what it renders."""

import base64
import functools
import json
import os
import subprocess
from pathlib import Path

import yaml

from tests.manual.pages import blocks

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy" / "helm" / "triggerer"
RELEASE, NAMESPACE, PREFIX = "waits", "data", "waits-triggerer"
ROLES = ("scheduler", "triggerer", "web", "worker")


def example(name):
    """One of the sets of values in the chart's ci folder, or the manual's."""
    if name == "manual":
        return yaml.safe_load(blocks("docs/how-to/deploy.md#install")[0].text)
    return {} if name == "default" else yaml.safe_load((CHART / "ci" / f"{name}-values.yaml").read_text())


class Manifests:
    def __init__(self, objects):
        self.objects = [each for each in objects if each]

    def of(self, kind):
        """The objects of a kind, by their names less the release's."""
        found = [each for each in self.objects if each["kind"] == kind]
        return {each["metadata"]["name"].removeprefix(PREFIX).lstrip("-"): each for each in found}

    def pod(self, role):
        return self.of("Deployment")[role]["spec"]["template"]["spec"]

    def container(self, role):
        return self.pod(role)["containers"][0]

    def env(self, role):
        return {each["name"]: each.get("value") or each["valueFrom"] for each in self.container(role)["env"]}

    def secret(self, name):
        data = self.of("Secret")[name.removeprefix(PREFIX).lstrip("-")]["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    @property
    def task_pod(self):
        return yaml.safe_load(self.of("ConfigMap")["task"]["data"]["pod.yaml"])

    @property
    def rules(self):
        return self.of("PrometheusRule")[""]["spec"]["groups"][0]["rules"]


class Helm:
    """It knows no cluster but the one in `home`/kubeconfig, whatever the machine's own settings are."""

    def __init__(self, program, home):
        self.program, self.kubeconfig = program, home / "kubeconfig"
        # Without garbage collection, an emulated Helm needs a third less time.
        self.environment = {"PATH": os.environ["PATH"], "HOME": home, "KUBECONFIG": self.kubeconfig, "GOGC": "off"}
        self._render = functools.cache(self._template)

    def run(self, *arguments, values=None):
        command = [self.program, *arguments, "--namespace", NAMESPACE, *([] if values is None else ["--values", "-"])]
        return subprocess.run(command, input=json.dumps(values), env=self.environment, capture_output=True, text=True)

    def _template(self, values):
        done = self.run("template", RELEASE, CHART, values=json.loads(values))
        assert done.returncode == 0, done.stderr
        return Manifests(yaml.load_all(done.stdout, yaml.CSafeLoader))

    def render(self, values):
        return self._render(json.dumps(values))

    def refusal(self, values):
        done = self.run("template", RELEASE, CHART, values=values)
        assert done.returncode != 0, "the values were accepted"
        return done.stderr
