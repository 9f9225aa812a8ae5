"""Stands in for a kubelet: runs what a Deployment describes as a local process."""

import base64
import re
import tempfile
from pathlib import Path

from .cluster import Cluster
from .manifests import Document
from .paths import ROOT
from .toolgate import Server

CHART = ROOT / "charts/toolgate"
LOCAL = {name: {"extraArgs": ["--allow-loopback"]} for name in ["operator", "proxy"]}
"""Values that let the pods reach mocks."""


def values_of(cluster: Cluster, namespace: str, volume: Document) -> dict[str, str]:
    if "configMap" in volume:
        return cluster.get("ConfigMap", volume["configMap"]["name"], namespace)["data"]
    data = cluster.get("Secret", volume["secret"]["secretName"], namespace)["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def expand(text: str, env: dict[str, str]) -> str:
    return re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], text)


def environment(cluster: Cluster, namespace: str, container: Document) -> dict[str, str]:
    env: dict[str, str] = {}
    for variable in container.get("env", []):
        if at := variable.get("valueFrom", {}).get("secretKeyRef"):
            secret = {"secret": {"secretName": at["name"]}}
            env[variable["name"]] = values_of(cluster, namespace, secret)[at["key"]]
        else:
            env[variable["name"]] = expand(variable["value"], env)
    return env


def run_pod(cluster: Cluster, namespace: str, deployment: str) -> Server:
    """Uses the pod's arguments, environment and ServiceAccount. Only addresses and paths change."""
    kube = cluster.kube
    pod = cluster.get("Deployment", deployment, namespace)["spec"]["template"]["spec"]
    [container] = pod["containers"]

    arguments = []
    for argument in container["args"]:
        listener = re.fullmatch(r"(--(?:admin-)?listen)=.*:(\d+)", argument)
        if listener:
            assert int(listener[2]) in [port["containerPort"] for port in container["ports"]]
        arguments += [listener[1], "127.0.0.1:0"] if listener else [argument]

    volumes = {volume["name"]: volume for volume in pod.get("volumes", [])}
    for mount in container.get("volumeMounts", []):
        folder = tempfile.mkdtemp(dir=kube.folder)
        for name, text in values_of(cluster, namespace, volumes[mount["name"]]).items():
            Path(folder, name).write_text(text)
        arguments = [argument.replace(mount["mountPath"], folder) for argument in arguments]

    token = kube.kubectl("-n", namespace, "create", "token", pod["serviceAccountName"]).strip()
    kubeconfig = kube.write_kubeconfig(f"{namespace}-{deployment}", token, namespace)
    env = environment(cluster, namespace, container)
    return cluster.start(*arguments, env={**env, "KUBECONFIG": str(kubeconfig)})
