apiVersion: v2
name: motley
description: The stock Cluster Autoscaler, with Motley as its cloud provider
version: 0.2.0
appVersion: 0.2.0
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
