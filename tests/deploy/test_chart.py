"""What the chart renders, for its defaults, the manual's values and each set of values in its ci folder."""

import dataclasses
import json
import re
import tomllib

import kubernetes_validate
import pytest
import yaml

from tests.deploy.chart import CHART, NAMESPACE, PREFIX, ROLES, ROOT, example
from triggerer.settings import Settings

EXAMPLES = ["default", "manual", *sorted(path.name.removesuffix("-values.yaml") for path in (CHART / "ci").iterdir())]
CUSTOM_KINDS = {"ScaledObject", "TriggerAuthentication", "PodMonitor", "PrometheusRule"}
each_example = pytest.mark.parametrize("name", EXAMPLES)


@pytest.fixture
def default(helm):
    return helm.render(example("default"))


@pytest.fixture
def production(helm):
    return helm.render(example("production"))


@pytest.fixture
def airflow(helm):
    return helm.render(example("airflow"))


def pods(manifests):
    templates = [each["spec"]["template"] for each in manifests.objects if "template" in each.get("spec", {})]
    return [*templates, *manifests.of("Pod").values(), *[manifests.task_pod for _ in manifests.of("Role")]]


def containers(pod):
    return [*(pod["spec"].get("initContainers") or ()), *pod["spec"]["containers"]]


def selected(manifests, labels):
    found = [
        pod["metadata"]["labels"] for pod in pods(manifests) if labels.items() <= pod["metadata"]["labels"].items()
    ]
    return [each["app.kubernetes.io/component"] for each in found]


@each_example
def test_strict_lint_passes(helm, name):
    done = helm.run("lint", "--strict", CHART, values=example(name))
    assert done.returncode == 0, done.stdout + done.stderr


@each_example
def test_objects_fit_the_kubernetes_schemas(helm, name):
    for each in helm.render(example(name)).objects:
        assert each["metadata"]["namespace"] == NAMESPACE
        if each["kind"] not in CUSTOM_KINDS:
            kubernetes_validate.validate(each, "1.34", strict=True)


@each_example
def test_each_selector_finds_one_component(helm, name):
    manifests = helm.render(example(name))
    for kind in ("Deployment", "StatefulSet", "Service", "PodDisruptionBudget", "NetworkPolicy"):
        for component, each in manifests.of(kind).items():
            selector = each["spec"].get("selector") or each["spec"]["podSelector"]
            assert selected(manifests, selector.get("matchLabels", selector)) == [component]


@each_example
def test_mounts_have_volumes_and_no_variable_is_set_twice(helm, name):
    for pod in pods(helm.render(example(name))):
        volumes = {"data", *(volume["name"] for volume in pod["spec"]["volumes"])}
        for container in containers(pod):
            assert {mount["name"] for mount in container.get("volumeMounts", ())} <= volumes
            names = [variable["name"] for variable in container.get("env", ())]
            assert len(names) == len(set(names))


@pytest.mark.parametrize("name", ["default", "production"])
def test_every_container_is_restricted(helm, name):
    for pod in pods(helm.render(example(name))):
        assert pod["spec"]["enableServiceLinks"] is False
        assert pod["spec"]["automountServiceAccountToken"] is False
        for container in containers(pod):
            context = pod["spec"]["securityContext"] | container["securityContext"]
            assert context["runAsNonRoot"] and context["runAsUser"] > 0
            assert context["readOnlyRootFilesystem"] and not context["allowPrivilegeEscalation"]
            assert context["capabilities"] == {"drop": ["ALL"]}
            assert "/tmp" in [mount["mountPath"] for mount in container["volumeMounts"]]


def test_only_the_kubernetes_executor_brings_rights_and_only_its_workers_get_the_token(helm, default):
    assert not default.of("Role") and not default.of("RoleBinding")
    manifests = helm.render(example("production") | {"config": {"executor": "Kubernetes"}})
    [role], [binding] = manifests.of("Role").values(), manifests.of("RoleBinding").values()
    assert role["rules"] == [{"apiGroups": [""], "resources": ["pods"], "verbs": ["create", "get", "list", "delete"]}]
    assert [each["name"] for each in binding["subjects"]] == [manifests.pod("worker")["serviceAccountName"]]
    with_token = [pod["metadata"]["labels"] for pod in pods(manifests) if pod["spec"]["automountServiceAccountToken"]]
    assert [labels["app.kubernetes.io/component"] for labels in with_token] == ["worker"]
    assert [each["name"] for each in containers(manifests.task_pod)] == ["git-sync-init", "base"]
    kubernetes_validate.validate(manifests.task_pod, "1.34", strict=True)
    assert "account of their own" in helm.refusal(example("pods") | {"serviceAccount": {"create": False}})


def test_a_first_install_is_highly_available(default):
    assert set(default.of("Deployment")) == set(default.of("PodDisruptionBudget")) == set(ROLES)
    for role, deployment in default.of("Deployment").items():
        assert deployment["spec"]["replicas"] == 2
        assert deployment["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
        spread = [each["topologyKey"] for each in default.pod(role)["topologySpreadConstraints"]]
        assert "kubernetes.io/hostname" in spread


@each_example
def test_a_pod_has_time_to_hand_over_after_its_grace_period(helm, name):
    manifests = helm.render(example(name))
    for role in manifests.of("Deployment"):
        grace = int(manifests.env(role)["TRIGGERER_GRACE_PERIOD"])
        assert 0 <= grace <= manifests.pod(role)["terminationGracePeriodSeconds"] - 20


def test_generated_secrets_differ_outlive_the_release_and_are_not_for_argo(default):
    values = [*default.secret("keys").values(), *default.secret("postgresql").values()]
    assert len(set(values)) == 3
    assert all(re.fullmatch(r"[A-Za-z0-9]{32,}", value) for value in values)
    for secret in default.of("Secret").values():
        assert secret["metadata"]["annotations"] == {
            "helm.sh/resource-policy": "keep",
            "argocd.argoproj.io/hook": "Skip",
        }


def test_only_the_web_role_gets_the_tokens(default):
    assert [role for role in ROLES if any("TOKEN" in name for name in default.env(role))] == ["web"]


def test_the_bundled_server_has_connections_for_the_most_replicas(default, airflow):
    for manifests, connections in ((default, 500), (airflow, 1000)):
        [server] = manifests.of("StatefulSet")["postgresql"]["spec"]["template"]["spec"]["containers"]
        assert f"max_connections={connections}" in server["args"]


def test_with_existing_secrets_nothing_is_generated(production):
    assert not production.of("Secret")
    assert not production.of("StatefulSet")
    expected = {
        "TRIGGERER_DATABASE_URL": {"name": "waits-db-app", "key": "uri"},
        "TRIGGERER_SECRET_KEY": {"name": "triggerer-keys", "key": "secret-key"},
    }
    for role in ROLES:
        assert {name: production.env(role)[name]["secretKeyRef"] for name in expected} == expected


def test_connections_and_variables_are_files_that_kubernetes_keeps_up_to_date(production, default):
    sources = {
        "CONNECTIONS": [
            {"name": "more-connections"},
            {"name": "vendor", "items": [{"key": "json", "path": "vendor-api"}]},
            {"name": "warehouse-login", "items": [{"key": "uri", "path": "warehouse"}]},
        ],
        "VARIABLES": [{"name": "variables"}],
    }
    for role in ROLES:
        mounts = {each["mountPath"]: each for each in production.container(role)["volumeMounts"]}
        volumes = {each["name"]: each for each in production.pod(role)["volumes"]}
        for kind, secrets in sources.items():
            mount = mounts[production.env(role)[f"TRIGGERER_{kind}_DIR"]]
            assert "subPath" not in mount  # Such a mount is never updated.
            assert [each["secret"] for each in volumes[mount["name"]]["projected"]["sources"]] == secrets
            assert f"TRIGGERER_{kind}_DIR" not in default.env(role)


def test_links_in_alerts_lead_to_the_ingress(production):
    [ingress] = production.of("Ingress").values()
    assert production.env("worker")["TRIGGERER_BASE_URL"] == f"https://{ingress['spec']['rules'][0]['host']}"


def test_the_databases_authority_reaches_every_role_without_its_key(production):
    for role in ROLES:
        pod = production.of("Deployment")[role]["spec"]["template"]["spec"]
        [volume] = [each for each in pod["volumes"] if each.get("secret", {}).get("secretName") == "waits-db-ca"]
        [item] = volume["secret"]["items"]
        [mount] = [each for each in pod["containers"][0]["volumeMounts"] if each["name"] == volume["name"]]
        assert (item["key"], production.env(role)["TRIGGERER_DATABASE_CA"]) == (
            "ca.crt",
            f"{mount['mountPath']}/ca.crt",
        )


def test_a_key_that_was_made_with_no_cluster_in_sight_cannot_be_overwritten_by_the_next(default):
    assert default.of("Secret")["keys"]["immutable"] is default.of("Secret")["postgresql"]["immutable"] is True


def test_a_database_url_stands_only_in_a_secret(helm):
    manifests = helm.render(example("workers-only"))
    assert manifests.secret("database")["uri"] == "postgresql://waits:example@db.example.com/waits"
    assert "db.example.com" not in json.dumps(manifests.objects)
    assert not manifests.of("StatefulSet")


def test_a_disabled_role_leaves_nothing_behind(helm):
    manifests = helm.render(example("workers-only"))
    names = {each["metadata"]["name"].removeprefix(f"{PREFIX}-") for each in manifests.objects}
    assert names == {"worker", "database", "test"}


def test_airflows_triggerer_values_reach_the_pod_as_they_are(airflow):
    given, deployment = example("airflow")["triggerer"], airflow.of("Deployment")["triggerer"]
    pod, container = airflow.pod("triggerer"), airflow.container("triggerer")
    for key in ("replicas", "revisionHistoryLimit", "strategy"):
        assert deployment["spec"][key] == given[key]
    for key in ("nodeSelector", "affinity", "tolerations", "priorityClassName", "hostAliases"):
        assert pod[key] == given[key]
    assert container["resources"] == given["resources"]
    assert container["lifecycle"] == given["containerLifecycleHooks"]
    assert container["livenessProbe"]["periodSeconds"] == 60
    assert container["livenessProbe"]["httpGet"]["path"] == "/healthz"
    assert given["extraVolumeMounts"][0] in container["volumeMounts"]
    assert {"name": "certificates", "secret": {"secretName": "waits-certificates"}} in pod["volumes"]
    assert [each["name"] for each in containers({"spec": pod})] == [
        "prepare", "wait-for-migrations", "triggerer", "agent",
    ]  # fmt: skip
    assert [each["topologyKey"] for each in pod["topologySpreadConstraints"]] == ["rack"]
    assert deployment["metadata"]["annotations"] == given["annotations"]
    metadata = deployment["spec"]["template"]["metadata"]
    assert given["labels"].items() <= metadata["labels"].items()
    assert given["podAnnotations"].items() <= metadata["annotations"].items()
    assert metadata["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    assert airflow.of("PodDisruptionBudget")["triggerer"]["spec"]["minAvailable"] == 2
    assert "maxUnavailable" not in airflow.of("PodDisruptionBudget")["triggerer"]["spec"]


def test_a_roles_values_win_over_the_shared_ones_for_that_role_alone(airflow):
    assert [airflow.env(role)["TEAM"] for role in ("triggerer", "worker")] == ["waiting", "everyone"]
    assert airflow.pod("worker")["nodeSelector"] == {"pool": "general"}
    for role, user, group, read_only in (("triggerer", 50000, 0, False), ("worker", 10001, 10001, True)):
        context = airflow.pod(role)["securityContext"] | airflow.container(role)["securityContext"]
        assert (context["runAsUser"], context["fsGroup"], context["readOnlyRootFilesystem"]) == (user, group, read_only)
        assert context["runAsNonRoot"]


def test_airflows_ways_to_set_variables_all_work(airflow):
    env = airflow.env("triggerer")
    assert (env["RELEASE"], env["LIMIT"]) == ("waits", "1000000")
    assert env["AIRFLOW_CONN_LAKE"] == {"secretKeyRef": {"name": "lake", "key": "uri"}}
    assert airflow.container("triggerer")["envFrom"] == [{"secretRef": {"name": "waits-connections"}}]
    assert "TRIGGERER_DEFAULT_DEFERRABLE" not in env  # It would hide Airflow's variable.


def test_service_accounts_are_per_role_shared_or_the_users_own(airflow, production):
    accounts = airflow.of("ServiceAccount")
    assert set(accounts) == {"scheduler", "triggerer", "web"}
    assert [role for role, each in accounts.items() if "annotations" in each["metadata"]] == ["triggerer"]
    assert airflow.pod("worker")["serviceAccountName"] == "airflow-worker"
    [shared] = [each for each in production.objects if each["kind"] == "ServiceAccount"]
    assert shared["metadata"]["annotations"] == example("production")["serviceAccount"]["annotations"]
    assert {production.pod(role)["serviceAccountName"] for role in ROLES} == {shared["metadata"]["name"]}


def test_dags_come_from_each_source(helm, default, airflow, production):
    def source(manifests):
        return next((volume for volume in manifests.pod("worker")["volumes"] if volume["name"] == "dags"), None)

    assert source(default) is None
    assert f"TRIGGERER_DAGS={default.env('worker')['TRIGGERER_DAGS']} " in (ROOT / "Dockerfile").read_text()
    assert source(airflow)["persistentVolumeClaim"] == {"claimName": "airflow-dags"}
    assert airflow.container("worker")["volumeMounts"][0]["subPath"] == "dags"
    assert source(helm.render(example("workers-only")))["configMap"] == {"name": "pipelines"}
    for role in ("scheduler", "triggerer", "worker"):
        first, sidecar = production.pod(role)["initContainers"][0], production.pod(role)["containers"][1]
        assert {"--one-time", "--ref=main"} <= set(first["args"])
        assert "--max-failures=-1" in sidecar["args"]
        assert production.env(role)["TRIGGERER_DAGS"] == "/opt/triggerer/dags/repo/dags"


def test_keda_owns_the_replicas_and_reaches_either_database(airflow, production):
    assert [role for role in ROLES if "replicas" not in production.of("Deployment")[role]["spec"]] == [
        "triggerer", "worker",
    ]  # fmt: skip
    assert production.of("TriggerAuthentication")["triggerer"]["spec"]["secretTargetRef"] == [
        {"parameter": "connection", "name": "waits-db-keda", "key": "uri"}
    ]
    assert airflow.of("TriggerAuthentication")["worker"]["spec"]["secretTargetRef"] == [
        {"parameter": "password", "name": f"{PREFIX}-postgresql", "key": "password"}
    ]
    scaled = airflow.of("ScaledObject")["worker"]["spec"]
    assert (scaled["minReplicaCount"], scaled["maxReplicaCount"]) == (0, 40)
    assert scaled["triggers"][0]["metadata"]["host"] == f"{PREFIX}-postgresql.{NAMESPACE}.svc"


def test_keda_asks_the_database_once_in_each_polling_interval(airflow, production):
    to_zero, never_zero = (each.of("ScaledObject")["worker"]["spec"] for each in (airflow, production))
    assert to_zero["triggers"][0]["useCachedMetrics"] is never_zero["triggers"][0]["useCachedMetrics"] is True
    assert (to_zero["cooldownPeriod"], never_zero["pollingInterval"]) == (30, 15) and "cooldownPeriod" not in never_zero


@pytest.mark.parametrize(
    ("query", "more", "kedas"),
    [
        ("", {}, "sslmode=verify-full"),
        ("?keepalives=1&sslmode=disable&connect_timeout=5", {}, "sslmode=disable&connect_timeout=5"),
        ("?sslrootcert=/ours.crt", {"kedaCaFile": "/keda/ca.crt"}, "sslmode=verify-full&sslrootcert=%2Fkeda%2Fca.crt"),
    ],
)
def test_keda_gets_a_url_that_it_can_use_and_that_verifies_the_server(helm, query, more, kedas):
    database = {"url": f"postgresql+psycopg2://me:p%3Fss@db.example.com/waits{query}", **more}
    rendered = helm.render({"database": database, "workers": {"keda": {"enabled": True}}})
    [source] = rendered.of("TriggerAuthentication")["worker"]["spec"]["secretTargetRef"]
    assert rendered.secret(source["name"])[source["key"]] == f"postgresql://me:p%3Fss@db.example.com/waits?{kedas}"


@pytest.mark.parametrize(
    ("database", "words"),
    [
        ({"url": "postgresql://db.example.com/waits", "caSecret": "ca"}, "database.kedaCaFile"),
        ({"url": "postgresql://db.example.com/waits?sslcert=/ours.crt"}, "database.kedaSecret"),
        ({"existingSecret": "waits-db-app"}, "database.kedaSecret"),
    ],
)
def test_keda_is_never_left_to_connect_unverified(helm, database, words):
    assert words in helm.refusal({"database": database, "workers": {"keda": {"enabled": True}}})


def test_a_network_policy_admits_only_the_named_peers(helm, production):
    given, policies = example("production")["networkPolicy"], production.of("NetworkPolicy")
    assert policies["worker"]["spec"]["ingress"] == [{"from": given["metricsFrom"], "ports": [{"port": 8790}]}]
    metrics, site = policies["web"]["spec"]["ingress"]
    assert (site["from"][1:], site["ports"]) == (given["webFrom"], [{"port": 8791}])
    assert [metrics] == policies["worker"]["spec"]["ingress"]
    bundled = helm.render({"networkPolicy": {"enabled": True}}).of("NetworkPolicy")["postgresql"]
    assert bundled["spec"]["ingress"] == [{"from": site["from"][:1], "ports": [{"port": 5432}]}]
    assert "ingress" not in helm.render(example("workers-only")).of("NetworkPolicy")["worker"]["spec"]


def test_each_alert_links_to_its_section_of_the_runbook(production):
    sections = re.findall(r"^## (Triggerer\w+)$", (ROOT / "docs/how-to/runbook.md").read_text(), re.MULTILINE)
    assert [rule["alert"] for rule in production.rules] == sections
    for rule in production.rules:
        assert rule["annotations"]["runbook_url"].endswith(f"/docs/how-to/runbook.md#{rule['alert'].lower()}")
        assert f'job="{NAMESPACE}/{PREFIX}"' in rule["expr"]
        assert "$" not in rule["expr"]


def test_the_chart_keeps_step_with_the_service():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    settings = {field.name: field for field in dataclasses.fields(Settings)}
    for key, rule in json.loads((CHART / "values.schema.json").read_text())["properties"]["config"][
        "properties"
    ].items():
        field = settings[re.sub("[A-Z]", r"_\g<0>", key).lower()]
        assert rule.get("minimum", 0) == field.metadata["about"].least


def test_each_role_takes_the_keys_that_the_schema_defines_for_all():
    schema = json.loads((CHART / "values.schema.json").read_text())
    for role in ("triggerer", "workers", "scheduler", "web"):
        [pattern] = schema["properties"][role]["patternProperties"]
        assert pattern.strip("^()$").split("|") == list(schema["definitions"]["role"]["properties"])


def test_the_values_in_the_guide_give_a_monitored_release_on_the_users_database(helm):
    [values] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/how-to/deploy.md").read_text(), re.DOTALL)
    release = helm.render(yaml.safe_load(values))
    assert release.rules and release.of("PodMonitor") and not release.of("StatefulSet")
