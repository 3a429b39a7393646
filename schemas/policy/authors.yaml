# Makes the annotation edgejobs.io/author true: it names whoever created a job or last changed its images or nodes, or last
# changed more of a plan's spec than `rollout`.
# The plugin sets it, and the bridge copies it into each revision.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: edgejobs-authors}
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [operations.kubeedge.io]
      apiVersions: [v1alpha2]
      resources: [imageprepulljobs, nodeupgradejobs, configupdatejobs]
      operations: [CREATE, UPDATE]
    - apiGroups: [edgejobs.io]
      apiVersions: [v1]
      resources: [nodeplans]
      operations: [CREATE, UPDATE]
  variables:
  - name: isPlan
    expression: request.resource.resource == 'nodeplans'
  - name: author
    expression: object.metadata.?annotations[?'edgejobs.io/author'].orValue('')
  - name: spec
    expression: dyn(object).spec
  - name: oldSpec
    expression: dyn(oldObject).spec
  - name: isNew
    expression: >-
      oldObject == null || [variables.spec, variables.oldSpec].exists(spec, spec.exists(key,
        (variables.isPlan ? key != 'rollout' : key in ['imagePrePullTemplate', 'nodeNames', 'labelSelector']) &&
        (!(key in variables.spec && key in variables.oldSpec) || variables.spec[key] != variables.oldSpec[key])))
  # Only the bridge may write a plan's status, so nobody else can pass a job off as a plan's.
  - name: isOfPlan
    expression: >-
      !variables.isPlan && object.metadata.?labels[?'edgejobs.io/plan'].hasValue() &&
      authorizer.group('edgejobs.io').resource('nodeplans').subresource('status').check('update').allowed()
  validations:
  - expression: "!variables.isNew || variables.isOfPlan || variables.author == request.userInfo.username"
    reason: Forbidden
    messageExpression: "'give it the annotation edgejobs.io/author: ' + request.userInfo.username"
  - expression: "variables.isOfPlan || request.operation == 'CREATE' || variables.isNew || variables.author == oldObject.metadata.?annotations[?'edgejobs.io/author'].orValue('')"
    reason: Forbidden
    message: the annotation edgejobs.io/author cannot be changed by itself
  - expression: "variables.isOfPlan || !object.metadata.?labels[?'edgejobs.io/plan'].hasValue() || variables.isPlan || (oldObject != null && oldObject.metadata.?labels[?'edgejobs.io/plan'].hasValue())"
    reason: Forbidden
    message: the label edgejobs.io/plan is only for the jobs of a plan
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: edgejobs-authors}
spec: {policyName: edgejobs-authors, validationActions: [Deny]}
