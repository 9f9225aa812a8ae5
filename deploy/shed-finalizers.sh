#!/usr/bin/env bash
# Removes reShapr's finalizers from every reshapr.io resource, and leaves all others.
# Stop reShapr's controller first, or it puts them back. Arguments go to kubectl.
set -euo pipefail

# shellcheck disable=SC2016 # These are variables of the Go template.
template='{{range $o := .items}}{{range $i, $f := $o.metadata.finalizers}}
{{- $i}} {{$f}} {{$o.metadata.namespace}} {{$o.metadata.name}}{{"\n"}}{{end}}{{end}}'

for resource in $(kubectl "$@" api-resources --api-group=reshapr.io --output=name); do
  # The last finalizer goes first, so that the positions of the others hold.
  kubectl "$@" get "$resource" --all-namespaces --output=go-template="$template" | sort -rn |
    while read -r index finalizer namespace name; do
      [[ $finalizer == *reshapr* ]] || continue
      at="\"path\": \"/metadata/finalizers/$index\""
      kubectl "$@" patch "$resource" "$name" --namespace="$namespace" --type=json \
        --patch="[{\"op\": \"test\", $at, \"value\": \"$finalizer\"}, {\"op\": \"remove\", $at}]"
    done
done
