apiVersion: v2
name: toolgate
description: Turns the APIs a team already runs into MCP servers, declared as Kubernetes resources
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  licenses: Apache-2.0
