apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: edgenodes.edgejobs.io
spec:
  group: edgejobs.io
  scope: Cluster
  names:
    kind: EdgeNode
    listKind: EdgeNodeList
    plural: edgenodes
    singular: edgenode
    shortNames: [en]
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Online, type: boolean, jsonPath: .status.online}
    - {name: Revoked, type: boolean, jsonPath: .status.revoked}
    - {name: Since, type: date, jsonPath: .status.since}
    - {name: Version, type: string, jsonPath: .status.version}
    - {name: Architecture, type: string, jsonPath: .status.architecture}
    - {name: Time zone, type: string, jsonPath: .spec.timeZone, priority: 1}
    - {name: Signing key, type: string, jsonPath: .status.signingKey, priority: 1}
    - {name: Certificate expiry, type: string, jsonPath: .status.certificateExpiry, priority: 1}
    - {name: CA, type: string, jsonPath: .status.authority, priority: 1}
    - {name: Shared join file, type: boolean, jsonPath: .status.sharedJoinFile, priority: 1}
    - {name: Dropped, type: integer, jsonPath: .status.droppedMessages, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: An enrolled device. `kubectl edgejobs enroll` creates it, and the bridge ignores a device that has none.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: Who the device is.
            type: object
            required: [publicKey]
            properties:
              publicKey:
                description: The device's Ed25519 key in base64. It verifies its messages and seals its credentials.
                type: string
              timeZone:
                description: "Where the device is, such as Europe/Berlin. A window with timeZone: node follows it."
                type: string
                maxLength: 64
          status:
            description: What the device last said of itself. It is written only when it changes.
            type: object
            properties:
              online: {type: boolean, description: Whether the device is connected to the broker.}
              revoked: {type: boolean, description: "True while a Revocation names spec.publicKey, so that the bridge refuses it."}
              since: {type: string, format: date-time, description: When it came online or went offline.}
              version: {type: string, description: The version of its edgejobs-edgecore.}
              capabilities: {type: array, items: {type: string}, description: What that version can do beyond release 0.1.0.}
              architecture: {type: string, description: "Its processor: amd64, arm64 or arm."}
              signingKey: {type: string, description: The fingerprint of the bridge's key that it trusts.}
              certificateExpiry: {type: string, format: date-time, description: When its client certificate expires.}
              authority: {type: string, description: The CA that issued that certificate. The bridge asks for it only while the CA is being replaced.}
              sharedJoinFile: {type: boolean, description: True while two devices run with this node's join file.}
              droppedMessages: {type: integer, description: "How many of its messages the bridge has dropped, because it sent too much."}
              lastDropTime: {type: string, format: date-time, description: When the bridge last dropped one.}
              inventory:
                description: What the device has now. An agent of 0.1.0 reports none.
                type: object
                properties:
                  targets:
                    description: Each target, as its own commands describe it.
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string, description: The target.}
                        version: {type: string, description: Its version. It is missing if the target cannot say.}
                        healthy: {type: boolean, description: Whether its health command succeeds.}
                        default: {type: boolean, description: Whether a job without a target means this one.}
                        since: {type: string, format: date-time, description: When the bridge learnt of this version and health.}
                  images:
                    description: Up to 256 images in containerd. It is missing if containerd has not answered.
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string, description: The image's full name.}
                        digest: {type: string, description: The digest of its manifest or index.}
                        pinned: {type: boolean, description: Whether it is pinned against garbage collection.}
                  imagesOmitted: {type: integer, description: How many more images the device has.}
                  disk:
                    description: How much is in use, rounded up to a multiple of five.
                    type: object
                    properties:
                      imagesPercent: {type: integer, description: Of the disk that holds the images.}
                      statePercent: {type: integer, description: Of the disk that holds the agent's state directory.}
                  system:
                    description: The device's own software.
                    type: object
                    properties:
                      os: {type: string, description: The operating system.}
                      kernel: {type: string, description: The kernel's release.}
                      runtime: {type: string, description: The container runtime and its version.}
                  probes:
                    description: Whether the device has the config values or the images that a plan has asked about.
                    type: array
                    items:
                      type: object
                      properties:
                        id: {type: string, description: A hash of the question.}
                        holds: {type: boolean, description: Whether it has them.}
                  plans:
                    description: The latest revision of each plan that the device has heard of.
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string, description: The plan.}
                        epoch: {type: integer, description: Higher for a later plan of the same name.}
                        revision: {type: integer, description: The revision's number.}
                        id: {type: string, description: The revision's random id.}
                  lastChange: {type: string, description: A hash of the uid of the last job that began to change a target.}
                  unknownChangeTime:
                    description: If the cluster does not know that job, when the bridge first heard of it.
                    type: string
                    format: date-time
                  matched:
                    description: The ids of current revisions that the device has matched, so that a difference now is drift.
                    type: array
                    items: {type: string}
                  hash: {type: string, description: "The device's hash of all this, which its presence repeats."}
                  key: {type: string, description: The first four characters of the public key of the device that reported it.}
              diagnosis:
                description: There only while `kubectl edgejobs diagnose` or `logs` waits for the device, or reads its answer.
                type: object
                properties:
                  requests:
                    description: How far each request has come, by a key that its asker chose.
                    type: object
                    maxProperties: 64
                    additionalProperties: {type: string, enum: [Requested, Asked, Answered]}
                  logRequests:
                    description: Those requests that are for a target's log, by the same keys.
                    type: object
                    maxProperties: 8
                    additionalProperties:
                      type: object
                      properties:
                        sealFor: {type: string, description: The asker's public key.}
                        logs:
                          description: What it asks for.
                          type: object
                          properties:
                            target: {type: string, description: "Whose log. Without it, the default target's."}
                            lines: {type: integer, minimum: 1, maximum: 1000, description: How many of the last lines.}
                        sealed: {type: string, description: "The answer, which only the asker can open."}
                  time: {type: string, format: date-time, description: When the answer came.}
                  findings:
                    description: What the device's checks on itself found.
                    type: array
                    items:
                      type: object
                      properties:
                        check: {type: string, description: What was checked.}
                        verdict: {type: string, description: "ok, warning, failed or skipped."}
                        detail: {type: string, description: What was found.}
                        remedy: {type: string, description: How to fix it.}
                  runs:
                    description: Its open runs, and then its latest closed ones.
                    type: array
                    items:
                      type: object
                      properties:
                        kind: {type: string, description: The job's kind.}
                        job: {type: string, description: The job's name.}
                        uid: {type: string, description: The job's uid.}
                        run: {type: integer, description: The run's number.}
                        state: {type: string, description: How far it is on the device.}
                        time: {type: string, description: "When its latest action ended, by the device's clock."}
                        reason: {type: string, description: "What it does or waits for, or why it failed."}
                  log:
                    description: The latest lines of the agent's log.
                    type: array
                    items: {type: string}
