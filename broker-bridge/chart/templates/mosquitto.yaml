{{- if .Values.mosquitto.enabled }}
{{- $name := list . "edgejobs-broker" }}
{{- $broker := .Values.mosquitto }}
{{- $config := .Files.Get "files/mosquitto/mosquitto.conf" }}
{{- if $broker.service.websocketPort }}
  {{- $listener := regexFind "(?s)listener 8883\n.*" $config }}
  {{- $config = print $config "\n" (replace "listener 8883" "listener 8443\nprotocol websockets" $listener) }}
{{- end }}
{{- $files := toYaml (dict "mosquitto.conf" $config "run-mosquitto" (.Files.Get "files/mosquitto/run-mosquitto")) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "edgejobs.metadata" $name | nindent 2 }}
data: {{- $files | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "edgejobs.metadata" $name | nindent 2 }}
spec:
  # Two at once would each have a part of the fleet.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "edgejobs.selector" $name | nindent 6 }}
  template:
    metadata:
      labels: {{- include "edgejobs.podLabels" (append $name $broker) | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (sha256sum $files)) ($broker.podAnnotations | default dict) | toJson }}
    spec:
      automountServiceAccountToken: false
      {{- include "edgejobs.podSpec" (list . $broker) | nindent 6 }}
      containers:
      - name: mosquitto
        image: {{ $broker.image | default (include "edgejobs.image" .) | quote }}
        {{- include "edgejobs.container" (list . $broker) | nindent 8 }}
        command: [sh, /config/run-mosquitto, /config/mosquitto.conf, /secret, /keys]
        ports:
        - {name: mqtts, containerPort: 8883}
        {{- if $broker.service.websocketPort }}
        - {name: wss, containerPort: 8443}
        {{- end }}
        # The container ends when Mosquitto does. Later probes would only fill its log with TLS errors.
        startupProbe:
          tcpSocket: {port: mqtts}
          periodSeconds: 2
          failureThreshold: 30
        volumeMounts:
        - {name: config, mountPath: /config, readOnly: true}
        - {name: secret, mountPath: /secret, readOnly: true}
        - {name: keys, mountPath: /keys}
      volumes:
      - name: config
        configMap: {name: edgejobs-broker}
      - name: keys
        emptyDir: {medium: Memory, sizeLimit: 8Mi}
      - name: secret
        secret:
          secretName: edgejobs-fleet
          defaultMode: 288  # 0440
          # The broker is not trusted, so it gets no key but its own.
          items:
          {{- range list "broker.crt" "broker.key" "ca.crl" "ca.crt" "mosquitto.acl" }}
          - {key: {{ . }}, path: {{ . }}}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "edgejobs.metadata" $name | nindent 2 }}
  {{- with $broker.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $broker.service.type }}
  {{- with $broker.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector: {{- include "edgejobs.selector" $name | nindent 4 }}
  ports:
  - name: mqtts
    port: {{ $broker.service.port }}
    targetPort: mqtts
    {{- with $broker.service.nodePort }}
    nodePort: {{ . }}
    {{- end }}
  {{- with $broker.service.websocketPort }}
  - {name: wss, port: {{ . }}, targetPort: wss}
  {{- end }}
{{- end }}
