{{/* A cluster has one fleet, so names are fixed and do not hold the release's. */}}

{{- define "edgejobs.labels" -}}
app.kubernetes.io/part-of: edgejobs
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root and a name. */}}
{{- define "edgejobs.selector" -}}
app.kubernetes.io/name: {{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{/* Takes the root and a name. */}}
{{- define "edgejobs.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "edgejobs.selector" . | nindent 2 }}
  {{- include "edgejobs.labels" (first .) | nindent 2 }}
{{- end }}

{{- define "edgejobs.image" -}}
{{- $help := "set image.repository: build the target `bridge` of docker/Dockerfile, and push it where the cluster can pull it" }}
{{- with .Values.image }}
{{- required $help .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* Every object in the files that match a pattern, as a JSON array. Takes the root and the pattern. */}}
{{- define "edgejobs.objects" -}}
{{- $objects := list }}
{{- range $path, $content := (first .).Files.Glob (last .) }}
  {{- range regexSplit "(?m)^---\\s*$" (toString $content) -1 }}
    {{- $object := fromYaml . }}
    {{- if $object.Error }}{{ fail (printf "%s: %s" $path $object.Error) }}{{ end }}
    {{- $objects = concat $objects ($object.items | default (list $object)) }}
  {{- end }}
{{- end }}
{{- if not $objects }}
  {{- fail (printf "the chart has no %s; its directory is a symbolic link into schemas/, so use a whole checkout or `helm package`" (last .)) }}
{{- end }}
{{- toJson (compact $objects) }}
{{- end }}

{{/* A pod's labels. Takes the root, a name, and the pod's part of the values. */}}
{{- define "edgejobs.podLabels" -}}
{{- $own := include "edgejobs.selector" (initial .) | fromYaml }}
{{- $shared := include "edgejobs.labels" (first .) | fromYaml }}
{{- merge $own $shared ((last .).podLabels | default dict) | toYaml }}
{{- end }}

{{/* What both pods' specs share. Takes the root, and the pod's part of the values. */}}
{{- define "edgejobs.podSpec" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false
securityContext: {{ toJson $values.podSecurityContext }}
{{- with $values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick (last .) "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- if not (last .).affinity }}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
      - matchExpressions: [{key: node-role.kubernetes.io/edge, operator: DoesNotExist}]
{{- end }}
{{- end }}

{{/* What both containers share. Takes the root, and the pod's part of the values. */}}
{{- define "edgejobs.container" -}}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
resources: {{ toJson (last .).resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
