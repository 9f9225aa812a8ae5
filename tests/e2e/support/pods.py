"""Stands in for a kubelet: runs what a Deployment describes as a local process."""

import re
import tempfile
from pathlib import Path

from .cluster import Cluster
from .paths import ROOT
from .toolgate import Server

CHART = ROOT / "charts/toolgate"
LOCAL = {name: {"extraArgs": ["--allow-loopback"]} for name in ["operator", "proxy"]}
"""Values that let the pods reach mocks."""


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
        source = cluster.get("ConfigMap", volumes[mount["name"]]["configMap"]["name"], namespace)
        for name, text in source["data"].items():
            Path(folder, name).write_text(text)
        arguments = [argument.replace(mount["mountPath"], folder) for argument in arguments]

    token = kube.kubectl("-n", namespace, "create", "token", pod["serviceAccountName"]).strip()
    kubeconfig = kube.write_kubeconfig(f"{namespace}-{deployment}", token, namespace)
    env = {variable["name"]: variable["value"] for variable in container.get("env", [])}
    return cluster.start(*arguments, env={**env, "KUBECONFIG": str(kubeconfig)})
