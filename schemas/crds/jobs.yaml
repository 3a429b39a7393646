# The three job kinds, and the NodePlan that makes jobs. The jobs keep KubeEdge's group, names and versions, and every
# field that it stores.
# They are one document so that anchors can give all kinds and versions the same fields.
apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: imageprepulljobs.operations.kubeedge.io
  spec:
    group: operations.kubeedge.io
    scope: Cluster
    names:
      kind: ImagePrePullJob
      listKind: ImagePrePullJobList
      plural: imageprepulljobs
      singular: imageprepulljob
      shortNames: [ippj, prepull]
      categories: [edgejobs]
    versions:
    - &prePullVersion
      name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: &columns
      - {name: Phase, type: string, jsonPath: .status.phase}
      - {name: Succeeded, type: string, jsonPath: .status.summary.progress}
      - {name: Failed, type: integer, jsonPath: .status.summary.failed}
      - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      - {name: Reason, type: string, jsonPath: .status.reason, priority: 1}
      schema:
        openAPIV3Schema:
          description: Pulls images onto edge nodes before a workload needs them.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to pull, where, and how carefully.
              type: object
              properties:
                imagePrePullTemplate:
                  description: >-
                    The images and the nodes. A run keeps those that it started with; editing the images starts
                    a new run on all nodes.
                  type: object
                  properties:
                    <<: &commonSpec
                      nodeNames:
                        description: The nodes, in the order in which they start. Give this or labelSelector.
                        type: array
                        items: {type: string}
                      labelSelector: &labelSelector
                        description: >-
                          Selects nodes by the labels of their EdgeNode and of the Node of the same name. An
                          empty selector matches every edge node. Give this or nodeNames.
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          matchLabels:
                            description: Labels that a node must have, with these values.
                            type: object
                            additionalProperties: {type: string}
                          matchExpressions:
                            description: Requirements that a node must all meet.
                            type: array
                            x-kubernetes-list-type: atomic
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: {type: string, description: The name of the label.}
                                operator: {type: string, description: "In, NotIn, Exists or DoesNotExist."}
                                values:
                                  description: The values for In and NotIn.
                                  type: array
                                  x-kubernetes-list-type: atomic
                                  items: {type: string}
                      concurrency:
                        description: How many nodes work at once. The default is 1.
                        type: integer
                        format: int32
                      timeoutSeconds:
                        description: >-
                          How long a node may take for each action before it counts as Unknown. If unset or 0,
                          it is 300, and also starts again whenever the node has pulled more bytes.
                        type: integer
                        format: int32
                      failureTolerate:
                        description: >-
                          The share of nodes that may fail or stay unknown in a job that still completes, such
                          as "0.25" or "25%". The default is "0.1".
                        type: string
                    images:
                      description: Up to 256 images. One that the node has is not pulled again.
                      type: array
                      items: {type: string}
                    imageSecrets: &imageSecrets
                      description: A Secret with registry credentials, as "namespace/name".
                      type: string
                    imagePullPolicy:
                      description: Always also fetches a tag that the node has, in case it moved. The default is IfNotPresent.
                      type: string
                    resolveDigests:
                      description: The bridge resolves each tag once, and every node ends with that digest under that tag.
                      type: boolean
                    pin: &pin
                      description: Labels the images so that the kubelet's garbage collection keeps them.
                      type: boolean
                    removeImages:
                      description: Images to unpin and remove. One that a container uses is refused.
                      type: array
                      items: {type: string}
                    prune:
                      description: Removes old images, but none that is pinned, in use, or named by a plan.
                      type: object
                      properties:
                        repositories: {type: array, items: {type: string}, description: "The repositories, without a tag."}
                        keep: {type: integer, format: int32, description: "How many images of each stay: those that reached the node last."}
                    retryTimes: &retryTimes
                      description: How often to try a failed image again. The default is 0.
                      type: integer
                      format: int32
                    checkItems:
                      description: >-
                        Any of cpu, mem and disk. A node whose use of one is above its threshold fails. The
                        default is [disk]; an empty list checks nothing.
                      type: array
                      items: {type: string}
                ttlSecondsAfterFinished: &timeToLive
                  description: Deletes the job this long after it has ended.
                  type: integer
                  format: int32
                plan: &plan
                  description: The revision of a NodePlan that made this job. Only the bridge sets it.
                  type: object
                  properties:
                    <<: &planRevision
                      name: {type: string, description: The plan.}
                      epoch: {type: integer, description: Higher for a later plan of the same name.}
                      revision: {type: integer, description: The revision's number.}
                      id: {type: string, description: The revision's random id.}
                    settings: {type: string, description: A hash of the spec that the plan last gave the job.}
                rollout: &rollout
                  description: How the job moves through its nodes.
                  type: object
                  properties:
                    cancelled:
                      description: Ends the job as a deletion would, but keeps its record. A change that has begun finishes.
                      type: boolean
                    supersede:
                      description: >-
                        An upgrade or config change goes ahead of older jobs on each node that they have not begun to
                        change. Those of its kind and target skip the node.
                      type: boolean
                    onFailure: &onFailure
                      description: >-
                        Once the failures exceed the tolerance, Stop ends the job, Pause waits for a resume, and
                        Continue runs the rest. The default is Continue for pre-pulls and Stop for the other kinds.
                      type: string
                    stages: &stages
                      description: >-
                        Groups of nodes that go first, in order; the rest form a last stage. The next stage starts once
                        this one has a success, is within the tolerance on its own nodes, and has soaked.
                      type: array
                      items:
                        type: object
                        properties:
                          nodes:
                            description: A count, or a percentage such as "10%". Online nodes are taken first.
                            x-kubernetes-int-or-string: true
                          labelSelector:
                            <<: *labelSelector
                            description: Takes only nodes with these labels; without nodes, all of them.
                          soakSeconds:
                            description: How long to wait afterwards. After an upgrade or config change, a health check follows.
                            type: integer
                            format: int32
                          pause: {type: boolean, description: Wait for a resume before the next stage.}
                    paused: &paused {type: boolean, description: Nothing new starts; what is running finishes.}
                    resume:
                      description: Raising this number ends a pause that a stage or onFailure began.
                      type: integer
                    retry:
                      description: Raising this number starts a new run on the matching nodes that have not succeeded.
                      type: integer
                    continuous:
                      description: >-
                        An ended job runs again for nodes that have since come to match or come online: never for a node
                        that failed, nor after an early stop.
                      type: boolean
                    window: &window
                      description: Pre-pulls start only inside it. The other kinds download at any time, and change only inside it.
                      type: object
                      properties: &windowFields
                        days:
                          description: The days on which it opens, such as Mon or Saturday. The default is every day.
                          type: array
                          items: {type: string}
                        startTime: {type: string, description: 'When it opens, such as "22:00". The default is midnight.'}
                        endTime: {type: string, description: "When it closes: on the next day, unless that is after startTime."}
                        timeZone: {type: string, description: "A name such as Europe/Berlin, or node for each EdgeNode's spec.timeZone. The default is UTC."}
                    perGroup: &perGroup
                      description: Limits how many nodes work at once among those that share a label's value.
                      type: object
                      properties:
                        labelKey: {type: string, description: The label. Nodes without it form one group.}
                        concurrency: {type: integer, format: int32, description: The limit for each group. The default is 1.}
                        acrossJobs:
                          description: The limit also counts the group's nodes on which other jobs are at work. In a plan the default is true.
                          type: boolean
                        minHealthy:
                          description: >-
                            A healthy node is upgraded or reconfigured only while this many others of its group are
                            healthy and not being changed. One that waits for offlineWaitSeconds fails.
                          type: integer
                          format: int32
                    offlineWaitSeconds:
                      description: >-
                        How long to wait for offline nodes once no others are left. The default is the timeout,
                        and the wait is never under 2 s.
                      type: integer
                      format: int32
                transfer: &transfer
                  description: How the images travel. An edit takes effect at once. Without it, containerd pulls by itself.
                  type: object
                  properties:
                    bandwidthLimit:
                      description: >-
                        Bytes a second from the registry, such as 200Ki, for each site or else each node. It holds across
                        jobs, and the lowest counts.
                      x-kubernetes-int-or-string: true
                    siteLabel: {type: string, description: Nodes with the same value of this label share one download.}
                    deltas: {type: boolean, description: Use the patches that `kubectl edgejobs delta` has published.}
                    deltaRepository: {type: string, description: "Where the patches are, if not beside each image."}
                    window:
                      description: Outside it a download is suspended, and keeps what it has.
                      type: object
                      properties: *windowFields
            status:
              description: How far the job is. It is also all that the bridge needs to resume it.
              type: object
              properties:
                <<: &commonStatus
                  <<: &v1alpha1Record
                    state: {type: string, description: The state as KubeEdge's v1alpha1 engine names it.}
                    event: {type: string, description: The last event of KubeEdge's v1alpha1 engine.}
                    action: {type: string, description: "Whether that event was a Success or a Failure."}
                    time: {type: string, description: When that event happened.}
                  phase: {type: string, description: "InProgress, Completed or Failure. KubeEdge also wrote Init."}
                  reason: {type: string, description: "Why the job failed, or what it waits for."}
                  run: {type: integer, description: "The number of the run, from 1. It is 0 if the job cannot run."}
                  runID: {type: string, description: Tells the run from another that got its number before etcd was restored.}
                  identity: {type: string, description: 'The "name/uid" of the object that this status was written for.'}
                  restored: {type: boolean, description: "The job came from a backup, and changes nothing until it is retried."}
                  cancelled: {type: boolean, description: The run was stopped by spec.rollout.cancelled.}
                  observedGeneration: &observedGeneration {type: integer, description: The generation of the spec that the bridge has seen.}
                  startTime: {type: string, format: date-time, description: When the run started.}
                  completionTime: {type: string, format: date-time, description: When the run ended.}
                  waitingUntil: {type: string, format: date-time, description: When the wait that reason names is over.}
                  unappliedEdit: {type: string, description: Why the run does not follow the latest spec.}
                  rollout:
                    description: Where the run is in spec.rollout.
                    type: object
                    properties:
                      retry: {type: integer, description: The value of spec.rollout.retry that has been acted on.}
                      turn: {type: integer, description: "Of two upgrades or config changes, the lower goes first on a node."}
                      order: {type: integer, description: "Of two upgrades or config changes, the higher is the newer job."}
                      superseded:
                        description: What this continuous job leaves alone, because a newer job has selected the node for it.
                        type: array
                        items:
                          type: object
                          properties:
                            fields: {type: array, items: {type: string}, description: "A config change's fields, or version."}
                            nodeHashes: {type: string, description: "For each node, the first 10 hex digits of its name's SHA-256."}
                      stage: {type: integer, description: "The current stage, from 1."}
                      soakStartTime: {type: string, format: date-time, description: When its soak began.}
                      healthChecked: {type: boolean, description: Whether its health checks are over.}
                      forgivenFailures: {type: integer, description: The failures that were known at the last resume.}
                      pause:
                        description: A pause that a stage or onFailure began.
                        type: object
                        properties:
                          reason: {type: string, description: Why the job is paused.}
                          resume: {type: integer, description: The pause lasts until spec.rollout.resume is above this.}
                          endsStage: {type: boolean, description: Whether a resume starts the next stage.}
                  stopReason: {type: string, description: Why the run starts no more nodes.}
                  writeID: {type: string, description: Lets a bridge tell its own write from another's.}
                  summary:
                    description: How many nodes are in each phase.
                    type: object
                    properties:
                      total: {type: integer, description: All nodes of the run.}
                      pending: {type: integer, description: Nodes that have not started.}
                      inProgress: {type: integer, description: Nodes that hold a slot.}
                      succeeded: {type: integer, description: Nodes that are Successful.}
                      failed: {type: integer, description: "Nodes that are Failure or Unknown, or unhealthy after a soak."}
                      unknown: {type: integer, description: The failed nodes that are Unknown.}
                      skipped: {type: integer, description: Nodes that are Skipped. They count as neither succeeded nor failed.}
                      progress: {type: string, description: 'Succeeded of total, such as "2/3".'}
                      bytes: {type: integer, description: What all nodes have downloaded for the job.}
                      bytesOfEndedNodes: {type: integer, description: The part of that from nodes that have ended.}
                      transfer:
                        description: What the agents have downloaded themselves, by source.
                        type: object
                        properties: &traffic
                          registryBytes: {type: integer, description: From registries.}
                          peerBytes: {type: integer, description: From other nodes of the site.}
                          savedBytes: {type: integer, description: What plain pulls would have taken from registries as well.}
                      transferOfEndedNodes: {type: object, properties: *traffic, description: The part of that from nodes that have ended.}
                  conditions:
                    description: Complete or Failed, once the job has ended.
                    type: array
                    items:
                      type: object
                      properties:
                        type: {type: string, description: Complete or Failed.}
                        status: {type: string, description: Always "True".}
                        reason: {type: string, description: "WithinTolerance, ToleranceExceeded, Stopped, Cancelled, CannotRun or Restored."}
                        message: {type: string, description: The job's reason.}
                        lastTransitionTime: {type: string, format: date-time, description: When the job ended.}
                  task:
                    description: What this run's nodes must do, as the spec had it when the run started.
                    type: object
                    properties:
                      images: {type: array, items: {type: string}, description: The images to pull.}
                      checkItems: {type: array, items: {type: string}, description: The checks to pass first.}
                      retryTimes: {type: integer, description: How often a failed image is tried again.}
                      imageSecrets: *imageSecrets
                      imagePullPolicy: {type: string, description: Always or unset.}
                      pin: {type: boolean, description: Whether to pin the images.}
                      removeImages: {type: array, items: {type: string}, description: The images to remove.}
                      prune:
                        description: The old images to remove.
                        type: object
                        properties:
                          repositories: {type: array, items: {type: string}, description: Their repositories.}
                          keep: {type: integer, description: How many of each stay.}
                          sparedImages: {type: array, items: {type: string}, description: Those that plans name.}
                          sparedTags: {type: array, items: {type: string}, description: The versions of plans that name no image.}
                      resolveDigests: {type: boolean, description: Whether the bridge asks the registry for digests.}
                      imageDigests: {type: array, items: {type: string}, description: The digest that each image resolved to.}
                      target: {type: string, description: What to upgrade or reconfigure.}
                      requireConfirmation: {type: boolean, description: Whether each node waits for a confirmation.}
                      version: {type: string, description: The version to upgrade to.}
                      image: {type: string, description: The repository to upgrade from.}
                      digests: {type: object, additionalProperties: {type: string}, description: The digest that it must have.}
                      allowDowngrade: {type: boolean, description: Whether the version may be a lower one.}
                      updateFields: {type: object, additionalProperties: {type: string}, description: The config values to set.}
                      values: {type: object, additionalProperties: {type: string}, description: "The typed ones, as JSON."}
                      removeFields: &removeFields {type: array, items: {type: string}, description: "Keys to delete from the config, by their dotted paths."}
                      fieldsFrom: &fieldsFrom
                        description: Where each node's value of a key comes from, by the key's dotted path.
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            nodeName: {type: boolean, description: The node's name.}
                            label: {type: string, description: The value of this label of the node.}
                            <<: &objectSources
                              secret: &objectKey
                                description: >-
                                  A key of an object that has the label edgejobs.io/deliverable=true. In both fields, {node}
                                  and {label:KEY} stand for the node's name and labels.
                                type: object
                                properties:
                                  name: {type: string, description: "The object, as namespace/name."}
                                  key: {type: string, description: The key in its data.}
                              configMap: *objectKey
                      filesFrom: &filesFrom
                        description: Where each node's content of a file comes from, by its name in the target's configFiles.
                        type: object
                        additionalProperties: {type: object, properties: *objectSources}
                      restart: &restart {type: boolean, description: Restarts the target even if nothing changes.}
                      lockstep: {type: boolean, description: Whether all nodes finish an action before any starts the next.}
                      requires: {type: array, items: {type: string}, description: The capabilities that a node's agent needs.}
                      plan: {type: object, properties: *planRevision, description: The revision of a NodePlan that the run serves.}
                      contentHash: {type: string, description: Tells whether an edit changes what the nodes end up with.}
                      settingsHash: {type: string, description: Tells whether an edit changes which nodes run or how.}
                  nodeGroups:
                    description: Every node's name by its state. Only in a job too large to list each node in full.
                    type: array
                    items:
                      type: object
                      properties:
                        <<: &nodeState
                          phase: {type: string, description: "Pending, InProgress, Successful, Failure, Unknown or Skipped."}
                          reasonCode:
                            description: >-
                              The reason as one word: Queued, Offline, LaterStage, Lockstep, Paused, OutsideWindow,
                              NoTimeZone, OtherJob, GroupBusy, WaitingHealthy, WaitingSite,
                              WaitingConfirmation, WaitingLocalConfirmation, Stopped, NotFound,
                              NotEdgeNode, NotEnrolled, Revoked, ActionFailed, Refused, Cancelled, TimedOut,
                              AgentTooOld, Unsigned, StayedOffline, JournalLost, TooFewHealthy, Superseded, Deferred,
                              Restored, StatusDamaged or Unhealthy.
                            type: string
                          stage: {type: integer, description: The listed stage that took the node.}
                          hold: {type: string, description: The action before which the node last waited for a go-ahead.}
                          repairs: {type: integer, description: "In a plan's job, how often the node has drifted and been run again."}
                          repairTime: {type: string, format: date-time, description: "When it last was, if that was lately."}
                        lapses: &lapses {type: integer, description: How many confirmations on the device ran out there.}
                        nodeNames: {type: array, items: {type: string}, description: The nodes in this state.}
                        attempts: {type: array, items: {type: string}, description: The attempt of each of those nodes.}
                        keys: {type: string, description: "The key of each of those nodes, four characters each."}
                  packedNodes:
                    description: Every node's state, in a job so large that NodeSets hold the names. `kubectl edgejobs status` reads it.
                    type: object
                    properties:
                      version: {type: integer, description: The version of this format.}
                      sets:
                        description: The NodeSets that hold the nodes' names, in order.
                        type: array
                        items:
                          type: object
                          properties:
                            name: {type: string, description: The NodeSet.}
                            nodes: {type: integer, description: How many names it holds.}
                      states:
                        description: Each state that a node is in, and how many are in it.
                        type: array
                        items:
                          type: object
                          properties:
                            <<: *nodeState
                            count: {type: integer, description: The nodes in this state.}
                      data: {type: string, description: "Which node is in which state: JSON, compressed with zlib, in base64."}
                nodeStatus:
                  description: &nodeStatusDescription >-
                    Every node in full. If nodeGroups or packedNodes is set, only the first 100 that have not succeeded.
                  type: array
                  items:
                    type: object
                    properties:
                      <<: &nodeInFull
                        <<: *nodeState
                        lapses: *lapses
                        nodeName: {type: string, description: The node.}
                        reason: {type: string, description: "Why the node failed, or what it waits for."}
                        attempt: {type: string, description: The entry in the node's journal that was released.}
                        key: {type: string, description: The first four characters of the public key of the device that succeeded. In a plan's job, of any that began.}
                        transfer:
                          description: What the agent has downloaded itself, by source.
                          type: object
                          properties:
                            <<: *traffic
                            note: {type: string, description: "The first saving that failed, and what the node did in its place."}
                        actionFlow:
                          description: The actions that the node has finished.
                          type: array
                          items:
                            type: object
                            properties:
                              action: {type: string, description: The name of the action.}
                              status: {type: string, description: '"True" if it succeeded, else "False".'}
                              reason: {type: string, description: Why it failed.}
                              time: {type: string, description: "When it ended, by the device's clock."}
                      imageStatus:
                        description: The images whose pull or removal has begun. One that has not ended has no status.
                        type: array
                        items:
                          type: object
                          properties:
                            image: {type: string, description: The image as the spec names it.}
                            status: {type: string, description: '"True" if the node has it, else "False".'}
                            digest: {type: string, description: What the node has under this name.}
                            bytes: {type: integer, description: Downloaded so far.}
                            totalBytes: {type: integer, description: "To download in all, as far as the node knows."}
                            pinHonoured: {type: boolean, description: Whether the node's runtime honours the pin.}
                            removed: {type: boolean, description: "The image is one of removeImages, or is pruned."}
                            absent: {type: boolean, description: "It was to be removed, and the node did not have it."}
                            reason: {type: string, description: "Why the pull failed, or that the image runs under emulation."}
                status:
                  description: The nodes as KubeEdge's v1alpha1 engine lists them.
                  type: array
                  items:
                    type: object
                    properties:
                      nodeStatus:
                        description: The node's record.
                        type: object
                        properties:
                          <<: *v1alpha1Record
                          nodeName: {type: string, description: The node.}
                          reason: {type: string, description: Why the node failed.}
                      imageStatus:
                        description: The images whose pull has ended.
                        type: array
                        items:
                          type: object
                          properties:
                            image: {type: string, description: The image as the spec names it.}
                            state: {type: string, description: Successful or Failed.}
                            reason: {type: string, description: Why the pull failed.}
    - <<: *prePullVersion
      name: v1alpha1
      storage: false

- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: nodeupgradejobs.operations.kubeedge.io
  spec:
    group: operations.kubeedge.io
    scope: Cluster
    names:
      kind: NodeUpgradeJob
      listKind: NodeUpgradeJobList
      plural: nodeupgradejobs
      singular: nodeupgradejob
      shortNames: [nuj]
      categories: [edgejobs]
    versions:
    - &upgradeVersion
      name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: *columns
      schema:
        openAPIV3Schema:
          description: Upgrades a program on edge nodes from an image.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to upgrade to, where, and how carefully.
              x-kubernetes-validations:
              - rule: has(self.version) == has(oldSelf.version) && (!has(self.version) || self.version == oldSelf.version)
                message: version cannot be changed; create a new job
              - rule: has(self.image) == has(oldSelf.image) && (!has(self.image) || self.image == oldSelf.image)
                message: image cannot be changed; create a new job
              - rule: has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)
                message: target cannot be changed; create a new job
              - rule: has(self.imageDigestGatter) == has(oldSelf.imageDigestGatter)
                message: imageDigestGatter cannot be changed; create a new job
              - rule: has(self.allowDowngrade) == has(oldSelf.allowDowngrade) && (!has(self.allowDowngrade) || self.allowDowngrade == oldSelf.allowDowngrade)
                message: allowDowngrade cannot be changed; create a new job
              type: object
              properties:
                <<: &targetSpec
                  <<: *commonSpec
                  rollout: *rollout
                  plan: *plan
                  ttlSecondsAfterFinished: *timeToLive
                  target: &target
                    description: >-
                      One of the targets in the node's config. The default is kubeedge where KubeEdge is installed,
                      and self elsewhere.
                    type: string
                  requireConfirmation: &requireConfirmation
                    description: Each node waits for a confirmation before it changes anything.
                    type: boolean
                  restart: *restart
                  confirmation:
                    description: The nodes that may go on. `kubectl edgejobs confirm` writes it.
                    type: object
                    properties:
                      all: {type: boolean, description: Confirms every node.}
                      nodeNames: {type: array, items: {type: string}, description: Confirms these nodes.}
                      run: {type: integer, description: The run that it counts for. The default is 1.}
                      uid: {type: string, description: "If set, it counts only for the job with this uid."}
                imageSecrets: *imageSecrets
                transfer: *transfer
                allowDowngrade: {type: boolean, description: Allows a lower version than the one that runs.}
                version: {type: string, description: "The version to upgrade to, such as v1.2.0. It is the image's tag."}
                image: {type: string, description: The repository that holds the new version.}
                checkItems:
                  description: Any of cpu, mem and disk. A node whose use of one is above its threshold fails.
                  type: array
                  items: {type: string}
                imageDigestGatter:
                  description: The digest that the image must have.
                  x-kubernetes-validations:
                  - rule: has(self.amd64) == has(oldSelf.amd64) && (!has(self.amd64) || self.amd64 == oldSelf.amd64)
                    message: amd64 cannot be changed; create a new job
                  - rule: has(self.arm64) == has(oldSelf.arm64) && (!has(self.arm64) || self.arm64 == oldSelf.arm64)
                    message: arm64 cannot be changed; create a new job
                  - rule: has(self.arm) == has(oldSelf.arm) && (!has(self.arm) || self.arm == oldSelf.arm)
                    message: arm cannot be changed; create a new job
                  - rule: has(self.value) == has(oldSelf.value) && (!has(self.value) || self.value == oldSelf.value)
                    message: value cannot be changed; create a new job
                  - rule: has(self.registryAPI) == has(oldSelf.registryAPI) && (!has(self.registryAPI) || self.registryAPI.host == oldSelf.registryAPI.host)
                    message: registryAPI.host cannot be changed; create a new job
                  type: object
                  properties:
                    <<: &digests
                      amd64: {type: string, description: The digest for amd64 nodes.}
                      arm64: {type: string, description: The digest for arm64 nodes.}
                      arm: {type: string, description: The digest for 32-bit ARM nodes.}
                      value: {type: string, description: The digest for any architecture.}
                    registryAPI: &registryAPI
                      description: A registry to ask for the digest.
                      type: object
                      required: [host, token]
                      properties:
                        host: {type: string, description: The registry's address.}
                        token: {type: string, description: A bearer token for it.}
            status:
              description: How far the job is. It is also all that the bridge needs to resume it.
              type: object
              properties:
                <<: *commonStatus
                currentVersion: &currentVersion {type: string, description: The version that runs now.}
                historicVersion: &historicVersion {type: string, description: The version that ran before.}
                nodeStatus:
                  description: *nodeStatusDescription
                  type: array
                  items:
                    type: object
                    properties:
                      <<: [*nodeInFull, *v1alpha1Record]
                      currentVersion: *currentVersion
                      historicVersion: *historicVersion
    - <<: *upgradeVersion
      name: v1alpha1
      storage: false

- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: configupdatejobs.operations.kubeedge.io
  spec:
    group: operations.kubeedge.io
    scope: Cluster
    names:
      kind: ConfigUpdateJob
      listKind: ConfigUpdateJobList
      plural: configupdatejobs
      singular: configupdatejob
      shortNames: [cuj]
      categories: [edgejobs]
    versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: *columns
      schema:
        openAPIV3Schema:
          description: Edits a program's configuration on edge nodes.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to change, where, and how carefully.
              x-kubernetes-validations:
              - rule: has(self.updateFields) == has(oldSelf.updateFields) && (!has(self.updateFields) || self.updateFields == oldSelf.updateFields)
                message: updateFields cannot be changed; create a new job
              - rule: has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)
                message: target cannot be changed; create a new job
              - rule: has(self.updateFields) || has(self.values) || has(self.removeFields) || has(self.fieldsFrom) || has(self.filesFrom) || (has(self.restart) && self.restart)
                message: give updateFields, values, removeFields, fieldsFrom, filesFrom or restart
              type: object
              properties:
                <<: *targetSpec
                updateFields: &updateFields
                  description: New values by their dotted path in the config file, such as modules.edgeHub.heartbeat.
                  type: object
                  additionalProperties: {type: string}
                values: &values
                  description: The same for values that have exactly the type that they have here, and may be maps.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                removeFields: *removeFields
                fieldsFrom: *fieldsFrom
                filesFrom: *filesFrom
            status:
              description: How far the job is. It is also all that the bridge needs to resume it.
              type: object
              properties:
                <<: *commonStatus
                newKeys: &newKeys {type: array, items: {type: string}, description: The first 32 keys that the config did not have before.}
                nodeStatus:
                  description: *nodeStatusDescription
                  type: array
                  items:
                    type: object
                    properties:
                      <<: [*nodeInFull, *v1alpha1Record]
                      currentVersion: *currentVersion
                      historicVersion: *historicVersion
                      newKeys: *newKeys

- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: nodeplans.edgejobs.io
  spec:
    group: edgejobs.io
    scope: Cluster
    names:
      kind: NodePlan
      listKind: NodePlanList
      plural: nodeplans
      singular: nodeplan
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
      - {name: Phase, type: string, jsonPath: .status.phase}
      - {name: Revision, type: integer, jsonPath: .status.revision}
      - {name: Version, type: string, jsonPath: .spec.version}
      - {name: Matching, type: string, jsonPath: .status.summary.progress}
      - {name: Failed, type: integer, jsonPath: .status.summary.failed}
      - {name: Offline, type: integer, jsonPath: .status.summary.offline}
      - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      - {name: Target, type: string, jsonPath: .spec.target, priority: 1}
      - {name: Reason, type: string, jsonPath: .status.reason, priority: 1}
      schema:
        openAPIV3Schema:
          description: Says what nodes should have. The bridge makes jobs to get them there, and keeps them there.
          type: object
          required: [spec]
          x-kubernetes-validations:
          - rule: size(self.metadata.name) <= 63
            message: a plan's name has at most 63 characters
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the nodes should have, which nodes, and how carefully to get them there.
              type: object
              x-kubernetes-validations:
              - rule: has(self.nodeNames) != has(self.labelSelector)
                message: give either nodeNames or labelSelector
              - rule: has(self.images) || has(self.version) || has(self.updateFields) || has(self.values) || has(self.removeFields) || has(self.fieldsFrom) || has(self.filesFrom)
                message: give images, version, or config values or files
              properties:
                <<:
                - *commonSpec
                - &planContent
                  images: {type: array, maxItems: 256, items: {type: string}, description: Images that each node should have.}
                  pin: *pin
                  target: *target
                  version: {type: string, description: "The version that the target should have, such as v1.2.0. It may be a lower one."}
                  image: {type: string, description: The repository that holds that version.}
                  updateFields: *updateFields
                  values: *values
                  removeFields: *removeFields
                  fieldsFrom: *fieldsFrom
                  filesFrom: *filesFrom
                imageDigestGatter:
                  description: The digest that the version's image must have.
                  type: object
                  properties:
                    <<: *digests
                    registryAPI: *registryAPI
                imageSecrets: *imageSecrets
                retryTimes: *retryTimes
                transfer: *transfer
                checkItems: {type: array, items: {type: string}, description: "Any of cpu, mem and disk, as in a job."}
                requireConfirmation: *requireConfirmation
                onDrift:
                  description: >-
                    For a node that has ceased to match. Repair puts it right, at most once an hour and three times
                    a revision. Report only shows it. The default is Repair.
                  type: string
                  enum: [Repair, Report]
                rollout:
                  description: How a revision moves through the nodes that differ.
                  type: object
                  properties:
                    onFailure: *onFailure
                    stages: *stages
                    paused: *paused
                    window: *window
                    perGroup: *perGroup
                    resume:
                      description: Raising this number ends a pause that a stage or onFailure began, or the wait after a restore.
                      type: integer
                    retry:
                      description: Raising this number ends a stop, and tries the nodes that failed again.
                      type: integer
                    offlineWaitSeconds:
                      description: >-
                        How long a job waits for nodes that go offline, before it leaves them for later. The default is
                        10 s for that, and the timeout for minHealthy.
                      type: integer
                      format: int32
            status:
              description: How many nodes match, and the plan's history.
              type: object
              properties:
                phase: {type: string, description: "Progressing, Ready, Paused, Stopped, Degraded, Restored or Invalid."}
                reason: {type: string, description: "What the plan does or waits for."}
                observedGeneration: *observedGeneration
                identity: {type: string, description: 'The "name/uid" of the object that this status was written for.'}
                epoch: {type: integer, description: "Of two plans, the lower is the older."}
                adoptedEpoch: {type: integer, description: "After a restore, that of a later plan of this name."}
                revision: {type: integer, description: The number of the current revision.}
                retry: {type: integer, description: The value of spec.rollout.retry that has been acted on.}
                retries: {type: integer, description: How often the current revision has been retried.}
                restored:
                  description: The cluster has gone back in time, so the plan changes nothing until it is resumed.
                  type: object
                  properties:
                    reason: {type: string, description: How the bridge knows.}
                    resume: {type: integer, description: The wait lasts until spec.rollout.resume is above this.}
                summary:
                  description: How many of the selected nodes are in each state.
                  type: object
                  properties:
                    total: {type: integer, description: All selected nodes.}
                    matching: {type: integer, description: Online nodes that have all that the plan asks.}
                    updating: {type: integer, description: "Nodes that a job has, or is about to have."}
                    waiting: {type: integer, description: "Nodes that differ, and that the plan cannot give to a job now."}
                    failed: {type: integer, description: "Nodes that failed, and wait for a retry or the next revision."}
                    drifted: {type: integer, description: "Nodes that have ceased to match, and are not being put right."}
                    conflicting: {type: integer, description: Nodes whose target an older plan has.}
                    offline: {type: integer, description: "Nodes that are offline, whether or not they match."}
                    withoutInventory: {type: integer, description: "Online nodes that report no inventory."}
                    progress: {type: string, description: 'Matching of online, such as "2/3".'}
                differing:
                  description: The first 50 nodes that differ, with those in trouble first.
                  type: array
                  items:
                    type: object
                    properties:
                      nodeName: {type: string, description: The node.}
                      state: {type: string, description: "Updating, Waiting, Failed, Drifted, Conflict or Offline."}
                      reason: {type: string, description: "What it has, and why it stays so."}
                withoutInventory:
                  description: The first 50 online nodes that the plan cannot see into. Their last success counts.
                  type: array
                  items: {type: string}
                jobs:
                  description: The jobs of the current revision, in their order.
                  type: array
                  items:
                    type: object
                    properties:
                      kind: {type: string, description: The job's kind.}
                      name: {type: string, description: The job's name.}
                revisions:
                  description: The last ten revisions, oldest first.
                  type: array
                  items:
                    type: object
                    properties:
                      revision: {type: integer, description: Its number.}
                      id: {type: string, description: Its random id.}
                      time: {type: string, format: date-time, description: When it began.}
                      undoTo: {type: integer, description: The revision that it went back to.}
                      sources: {type: string, description: Changes with what its Secrets and ConfigMaps hold. Nothing can be guessed from it.}
                      interrupts: {type: boolean, description: "Only those have changed, and the revision before was still in its stages."}
                      author: {type: string, description: "The user whose edit began it, from the annotation edgejobs.io/author."}
                      skipsStages: {type: boolean, description: That revision had passed its stages.}
                      rolledOut: {type: boolean, description: "It has passed its stages, and only late nodes are left."}
                      stopReason: {type: string, description: Why no more nodes get it.}
                      content:
                        description: What it says that nodes should have.
                        type: object
                        properties:
                          <<: *planContent
                          imageDigestGatter:
                            description: The digest that the version's image must have.
                            type: object
                            properties:
                              <<: *digests
                              registryAPI:
                                description: The registry to ask. Its token is not kept.
                                type: object
                                properties:
                                  host: {type: string, description: The registry's address.}
                conditions:
                  description: Ready says whether every online node matches. Conflict is there while another plan claims a target too.
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string, description: Ready or Conflict.}
                      status: {type: string, description: '"True" or "False".'}
                      reason: {type: string, description: "For Ready, the phase."}
                      message: {type: string, description: The same in words.}
                      observedGeneration: *observedGeneration
                      lastTransitionTime: {type: string, format: date-time, description: When its status last changed.}
