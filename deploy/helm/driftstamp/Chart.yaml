apiVersion: v2
name: driftstamp
description: Records manual edits to Argo CD's resources and makes its diff show them
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
