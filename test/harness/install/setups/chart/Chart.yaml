apiVersion: v2
name: cluster-autoscaler
description: Stands in for Cluster Autoscaler's own chart. It takes the values that the tests use, and gives a pod of the same shape.
version: 9.0.0
