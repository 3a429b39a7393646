---
# Source: shop/templates/disabled.yaml
---
# Source: shop/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: till
  labels:
    app: till
    app: till
spec:
  template:
    spec:
      initContainers:
      - {name: migrate, image: "registry.example/shop/migrate:v2"}
      containers:
      - name: web
        image: nginx
      volumes:
      - name: model
        image:
          reference: registry.example/shop/model:v7
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes}
data:
  image: logo.png
  pod.yaml: |
    containers:
    - image: only/quoted:v1
---
apiVersion: v1
kind: List
items:
- apiVersion: batch/v1
  kind: CronJob
  spec:
    jobTemplate:
      spec:
        template:
          spec:
            containers:
            - image: docker.io/library/nginx:latest
            - image: registry.example/shop/report:v1
- apiVersion: v1
  kind: Pod
  spec:
    ephemeralContainers:
    - image: busybox:1.36
  status:
    containerStatuses:
    - image: was/running:v1
---
apiVersion: example.com/v1
kind: Trainer
spec:
  image: registry.example/shop/operator:v1
  workers:
  - template:
      spec:
        containers:
        - name: from-the-operator
        - image: registry.example/shop/worker:v3
---
