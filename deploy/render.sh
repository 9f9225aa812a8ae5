#!/usr/bin/env bash
# Writes the files that are generated from the Rust types and from the chart.
#   deploy/render.sh TOOLGATE_BINARY      needs helm on PATH
set -euo pipefail
toolgate=$(realpath "${1:?usage: deploy/render.sh TOOLGATE_BINARY}")
cd "$(dirname "$0")/.."

"$toolgate" crds | tee crds/crds.yaml >charts/toolgate/files/crds.yaml
helm template toolgate charts/toolgate --namespace toolgate >deploy/manifests/toolgate.yaml
