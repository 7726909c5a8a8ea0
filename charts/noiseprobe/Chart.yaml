apiVersion: v2
name: noiseprobe
description: Privacy audits of fine-tuned diffusion models, for a cluster that has Kubeflow Pipelines
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
