{{- if .Values.admissionPolicy }}
{{- range include "edgejobs.objects" (list . "files/policy/*.yaml") | fromJsonArray }}
---
{{ merge . (dict "metadata" (dict "labels" (include "edgejobs.labels" $ | fromYaml))) | toYaml }}
{{- end }}
{{- end }}
