cpuThreshold: 100
memThreshold: 100
diskThreshold: 100
defaultTarget: self
targets:
  self:
    repositories: ["127.0.0.1:25807/*", "127.0.0.1:25808/*"]
    startTimeout: 10
    healthyFor: 1
  demo:
    image: 127.0.0.1:25807/demo/service
    repositories: ["127.0.0.1:25807/*", "127.0.0.1:25808/*"]
    files:
      /app/service: /var/tmp/edgejobs-record/edge-2/demo/service
    config: /var/tmp/edgejobs-record/edge-2/demo/config.yaml
    stop: [/var/tmp/edgejobs-record/edge-2/demo/stack, stop, demo-2, --dir, /var/tmp/edgejobs-record]
    start: [/var/tmp/edgejobs-record/edge-2/demo/stack, start, demo-2, --dir, /var/tmp/edgejobs-record]
    validate: [/var/tmp/edgejobs-record/edge-2/demo/service, validate, "{config}"]
    version: [/var/tmp/edgejobs-record/edge-2/demo/service, version]
    health: [/var/tmp/edgejobs-record/edge-2/demo/service, health]
    startTimeout: 1
    healthyFor: 600
