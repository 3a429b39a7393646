apiVersion: v2
name: edgejobs
description: Runs KubeEdge's node jobs on devices behind NAT, over MQTT
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
keywords: [edge, kubeedge, mqtt]
