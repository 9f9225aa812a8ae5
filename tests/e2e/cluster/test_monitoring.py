"""The chart's dashboard and alerts, against a real Prometheus that scrapes a real installation."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from support import manifests, web
from support.backend import Reply
from support.cluster import DEADLINE, description
from support.otlp import HttpReceiver
from support.paths import ROOT, promtool, tool
from support.pods import CHART, LOCAL, run_pod
from support.process import Process
from support.waiting import eventually, free_port

MONITORING = {
    "crds": {"install": False},
    "serviceMonitor": {"enabled": True},
    "prometheusRule": {"enabled": True, "labels": {"release": "prometheus"}},
    "grafanaDashboard": {"enabled": True, "annotations": {"grafana_folder": "Agents"}},
}
VARIABLES = {"$job": ".+", "$exposition": ".+", "$__rate_interval": "5m", "$__range": "1h"}
SELECTOR = r"\b((?:toolgate|process)_\w+|up\b)(\{.*?\})?"
CASES = Path(__file__).with_name("alert_cases.yaml")


def render(values, namespace="toolgate"):
    command = [tool("helm"), "template", "toolgate", CHART, "-n", namespace, "-f-"]
    text = json.dumps({**MONITORING, **values})
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [document for document in yaml.safe_load_all(done.stdout) if document]


def rule_file(rendered):
    [spec] = [document["spec"] for document in rendered if document["kind"] == "PrometheusRule"]
    return spec


def dashboard(rendered):
    [data] = [d["data"] for d in rendered if "grafana_dashboard" in d["metadata"]["labels"]]
    return json.loads(data["toolgate.json"])


def filled(query):
    for name, value in VARIABLES.items():
        query = query.replace(name, value)
    return query


class Prometheus(Process):
    def __init__(self, folder, jobs, rules):
        self.address = f"127.0.0.1:{free_port()}"
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "1s"},
            "rule_files": [str(manifests.write(folder / "rules.yaml", [rules]))],
            "scrape_configs": [
                {"job_name": job, "static_configs": [{"targets": [s.admin.split("//")[1]]}]}
                for job, s in jobs.items()
            ],
        }
        flags = {
            "config.file": manifests.write(folder / "prometheus.yaml", [config]),
            "storage.tsdb.path": folder / "data",
            "web.listen-address": self.address,
        }
        super().__init__([tool("prometheus"), *(f"--{k}={v}" for k, v in flags.items())])
        eventually(lambda: web.get(f"http://{self.address}/-/ready").status == 200, DEADLINE)

    def get(self, path, **query):
        response = web.get(f"http://{self.address}/api/v1/{path}?{urlencode(query)}")
        assert response.status == 200, (query, response.text)
        return response.json()["data"]

    def query(self, query):
        """The series that have a number."""
        return [s for s in self.get("query", query=query)["result"] if s["value"][1] != "NaN"]


def check_names(prometheus, query):
    """Each selector finds series, and some of those have each label that the query groups by."""
    labels = set()
    for name, matchers in re.findall(SELECTOR, query):
        found = prometheus.query(name + matchers)
        assert found, name + matchers
        labels.update(*(series["metric"] for series in found))
    for grouping in re.findall(r"\b(?:by|on) \((.*?)\)", query):
        assert set(grouping.split(", ")) <= labels, query
    return labels


@pytest.fixture
def receiver():
    with HttpReceiver() as mock:
        yield mock


def test_every_query_runs_and_finds_its_data(cluster, backend, issuer, receiver, tmp_path):
    tracing = {
        "endpoint": receiver.url,
        "headersSecretName": "otlp",
        "resourceAttributes": {"team": "a, b=c"},
    }
    delay = [{"name": "OTEL_BSP_SCHEDULE_DELAY", "value": "50"}]
    values = {
        "operator": {**LOCAL["operator"], "watchNamespaces": [cluster.team]},
        "rbac": {"aggregate": False},
        "proxy": {**LOCAL["proxy"], "tracing": tracing, "env": delay},
        "pools": {"default": {"namespace": cluster.gateway, "createNamespace": False}},
    }
    rendered = render(values, cluster.system)
    cluster.kube.apply([d for d in rendered if "monitoring.coreos.com" not in d["apiVersion"]])
    cluster.create([manifests.secret("otlp", {"headers": "x-key=hush"})], cluster.gateway)
    operator = run_pod(cluster, cluster.system, "toolgate-operator")
    proxy = run_pod(cluster, cluster.gateway, "toolgate-proxy-default")

    backend.on("/rows", [{"text": "x" * 100}] * 100)
    backend.on("/broken", Reply(status=500))
    issuer.on("/keys", Reply(status=500))
    api = description("/rows", "/broken")
    plan = {"toolExposureMode": "HYBRID", "limits": {"maxToolCalls": 1}}
    protected = {"name": "locked", "oauth2Configuration": issuer.protects()}
    cluster.create(manifests.exposed(api, backend.url, **plan))
    cluster.create(manifests.exposed(description("/a", version="2"), backend.url, **protected))
    cluster.wait(), cluster.wait(name="locked")
    client, locked = cluster.client(proxy), cluster.client(proxy, "locked")

    rules, board = rule_file(rendered), dashboard(rendered)
    alerts = rules["groups"][0]["rules"]
    targets = [target for panel in board["panels"] for target in panel.get("targets", [])]
    with Prometheus(tmp_path, {"operator": operator, "proxy": proxy}, rules) as prometheus:

        def all_panels_have_data():
            client.call("get_broken")
            client.execute("api.get_rows(); api.get_rows(); return 1")
            locked.send("tools/list", headers=issuer.bearer())
            assert [t["expr"] for t in targets if not prometheus.query(filled(t["expr"]))] == []
            return True

        eventually(all_panels_have_data, DEADLINE)
        for target in targets:
            query = filled(target["expr"])
            check_names(prometheus, query)
            legend = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
            assert all(legend <= series["metric"].keys() for series in prometheus.query(query))
        for variable in board["templating"]["list"][1:]:
            found = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"]))
            assert prometheus.get(f"label/{found[2]}/values", **{"match[]": found[1]})
        for alert in alerts:
            prometheus.query(alert["expr"])
            labels = check_names(prometheus, alert["expr"])
            assert set(re.findall(r"\$labels\.(\w+)", alert["annotations"]["summary"])) <= labels

        def alerts_follow_the_traffic():
            all_panels_have_data()
            [group] = prometheus.get("rules")["groups"]
            assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(alerts)
            raised = {rule["name"] for rule in group["rules"] if rule["alerts"]}
            assert raised - {"ToolgateLimitHit"} == {
                "ToolgateBackendFailing",
                "ToolgateIssuerUnreachable",
            }
            return True

        eventually(alerts_follow_the_traffic, DEADLINE)

    resource = receiver.spans[0].resource
    assert (resource["team"], resource["k8s.namespace.name"]) == ("a, b=c", cluster.gateway)
    assert receiver.last.headers["x-key"] == "hush"
    for line in (operator.stderr + proxy.stderr).splitlines():
        assert json.loads(line)["level"]


def test_each_alert_fires_for_what_is_wrong_and_for_nothing_else(tmp_path):
    rules, cases = rule_file(render({})), yaml.safe_load(CASES.read_text())
    names = [rule["alert"] for rule in rules["groups"][0]["rules"]]
    assert list(cases) == names
    manual = (ROOT / "docs/telemetry.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []

    def test(name, case):
        alerts = f'ALERTS{{alertname="{name}", alertstate="firing"}}'
        firing = f"count without (alertstate, severity) ({alerts})"
        labels = ",".join(f'{k}="{v}"' for k, v in {"alertname": name, **case["fires"]}.items())
        expected = [{"labels": f"{{{labels}}}", "value": 1}]
        return {
            "interval": "1m",
            "input_series": [{"series": s, "values": v} for s, v in case["series"].items()],
            "promql_expr_test": [{"expr": firing, "eval_time": "40m", "exp_samples": expected}],
        }

    file = manifests.write(tmp_path / "rules.yaml", [rules])
    tests = {"rule_files": [str(file)], "tests": [test(*item) for item in cases.items()]}
    subprocess.run([promtool(), "check", "rules", file], check=True)
    suite = manifests.write(tmp_path / "tests.yaml", [tests])
    subprocess.run([promtool(), "test", "rules", suite], check=True)


def test_alerts_can_be_labelled_and_left_out():
    options = {"enabled": True, "alertLabels": {"team": "a"}, "disabled": ["ToolgateCallsSlow"]}
    rules = rule_file(render({"prometheusRule": options}))["groups"][0]["rules"]
    assert "ToolgateCallsSlow" not in [rule["alert"] for rule in rules]
    assert all(rule["labels"].keys() == {"severity", "team"} for rule in rules)
    with pytest.raises(AssertionError, match="there is no alert called Slow"):
        render({"prometheusRule": {**options, "disabled": ["Slow"]}})
