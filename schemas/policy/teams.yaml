# Keeps a team to the nodes with its label. A user is in the team NAME if RBAC lets them `use` teams/NAME in the
# group edgejobs.io. There is no such object. docs/tasks/access.md has the rest.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: edgejobs-teams}
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [operations.kubeedge.io]
      apiVersions: [v1alpha2]
      resources: [imageprepulljobs, nodeupgradejobs, configupdatejobs]
      operations: [CREATE, UPDATE, DELETE]
    - apiGroups: [edgejobs.io]
      apiVersions: [v1]
      resources: [nodeplans, edgenodes, edgenodes/status, enrollmenttokens, enrollmentrequests, revocations]
      operations: [CREATE, UPDATE, DELETE]
  matchConditions:
  - name: not-the-garbage-collector
    expression: >-
      !(request.userInfo.username in
        ['system:kube-controller-manager', 'system:serviceaccount:kube-system:generic-garbage-collector'])
  - name: not-in-all-teams
    expression: "!authorizer.group('edgejobs.io').resource('teams').check('use').allowed()"
  variables:
  - name: kind
    expression: request.resource.resource
  # For the object as it is and as it will be: the labels of the nodes that it is about.
  - name: labels
    expression: >-
      [dyn(object), dyn(oldObject)].filter(o, o != null).map(o,
        variables.kind == 'edgenodes' ? o.metadata.?labels.orValue({}) :
        variables.kind.startsWith('enrollment') ? o.spec.?labels.orValue({}) :
        variables.kind == 'revocations' ? {} :
        [variables.kind == 'imageprepulljobs' ? o.spec.?imagePrePullTemplate.orValue({}) : o.spec].map(work,
          size(work.?nodeNames.orValue([])) > 0 ? {} : work.?labelSelector.?matchLabels.orValue({}))[0])
  - name: teams
    expression: variables.labels.map(labels, string(dyn(labels)[?'edgejobs.io/team'].orValue('')))
  validations:
  # Any request's key and any token's are there for all to read, so a new node or token could claim another team's.
  - expression: "variables.kind != 'revocations' && !(request.operation == 'CREATE' && variables.kind in ['edgenodes', 'enrollmenttokens'])"
    reason: Forbidden
    message: only a user of all teams may enroll, approve, revoke or replace a device, or create or delete a token
  - expression: "!('' in variables.teams)"
    reason: Forbidden
    message: >-
      you may act only on your team's nodes, which have the label edgejobs.io/team; a job or a plan must select them
      with -l edgejobs.io/team=TEAM, and not by name
  - expression: >-
      variables.teams.all(team, team != '' && authorizer.group('edgejobs.io').resource('teams').name(team).check('use').allowed())
    reason: Forbidden
    messageExpression: "'you are not in the team ' + variables.teams.join(' and in the team ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: edgejobs-teams}
spec: {policyName: edgejobs-teams, validationActions: [Deny]}
