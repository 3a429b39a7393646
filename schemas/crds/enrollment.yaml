apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: enrollmenttokens.edgejobs.io
  spec:
    group: edgejobs.io
    scope: Cluster
    names: {kind: EnrollmentToken, listKind: EnrollmentTokenList, plural: enrollmenttokens, singular: enrollmenttoken}
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
      - {name: Used, type: integer, jsonPath: .status.used}
      - {name: Uses, type: integer, jsonPath: .spec.uses}
      - {name: Expires, type: string, jsonPath: .spec.expires}
      - {name: Auto-approve, type: boolean, jsonPath: .spec.autoApprove}
      - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Lets the devices that have a token file ask for enrolment. `kubectl edgejobs token create` writes both. This
            object holds no secret.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the token allows.
              type: object
              required: [publicKey, uses]
              properties:
                publicKey:
                  <<: &publicKey {type: string, pattern: '^[A-Za-z0-9+/]{43}=$'}
                  description: The token's Ed25519 key, in base64.
                  x-kubernetes-validations:
                  - {rule: self == oldSelf, message: publicKey cannot be changed; create a new token}
                uses: {type: integer, minimum: 0, maximum: 1000000, description: How many devices may ask.}
                expires: {type: string, format: date-time, description: From when on no new device may ask.}
                labels: &labels
                  description: The labels that the token gives each node.
                  type: object
                  maxProperties: 64
                  additionalProperties: {type: string, maxLength: 63}
                autoApprove: {type: boolean, description: A device whose name is free becomes a node at once.}
                authority: {type: string, description: The CA that issued the token's certificates.}
            status:
              description: What the bridge has counted.
              type: object
              properties:
                used: {type: integer, description: How many devices have asked.}
                counted: {type: array, items: {type: string}, description: "The latest of them, so that a repeat counts once."}

- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: enrollmentrequests.edgejobs.io
  spec:
    group: edgejobs.io
    scope: Cluster
    names: {kind: EnrollmentRequest, listKind: EnrollmentRequestList, plural: enrollmentrequests, singular: enrollmentrequest}
    versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
      - {name: Node, type: string, jsonPath: .spec.node}
      - {name: Fingerprint, type: string, jsonPath: .spec.fingerprint}
      - {name: Token, type: string, jsonPath: .spec.token}
      - {name: Serial, type: string, jsonPath: .spec.device.serial}
      - {name: OS, type: string, jsonPath: .spec.device.os}
      - {name: Denied, type: boolean, jsonPath: .spec.denied}
      - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      - {name: Note, type: string, jsonPath: .spec.note}
      - {name: Host name, type: string, jsonPath: .spec.device.hostName, priority: 1}
      - {name: Architecture, type: string, jsonPath: .spec.device.architecture, priority: 1}
      - {name: Version, type: string, jsonPath: .spec.device.version, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A device that waits for `kubectl edgejobs approve` or `deny`. The bridge creates it, and deletes it once the
            device has an EdgeNode or its token is gone.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the device asks for.
              type: object
              required: [node, publicKey]
              x-kubernetes-validations:
              - rule: self.node == oldSelf.node && self.publicKey == oldSelf.publicKey
                message: node and publicKey cannot be changed
              properties:
                node: {type: string, maxLength: 253, description: The name that it asks for.}
                publicKey: {<<: *publicKey, maxLength: 44, description: "Its Ed25519 key, in base64."}
                fingerprint: {type: string, description: That key's fingerprint. The device's log shows it too.}
                token: {type: string, description: The EnrollmentToken that it has.}
                tokenFingerprint: {type: string, description: The fingerprint of that token's key.}
                labels: *labels
                device:
                  description: What it says of itself. Nothing has checked this.
                  type: object
                  properties:
                    hostName: {type: string, description: Its host name.}
                    serial: {type: string, description: The serial number in its firmware.}
                    os: {type: string, description: Its operating system.}
                    architecture: {type: string, description: Its processor.}
                    version: {type: string, description: Its agent's version.}
                note: {type: string, description: What to know of its name before you approve it.}
                denied: {type: boolean, description: The device is told that it is refused.}
