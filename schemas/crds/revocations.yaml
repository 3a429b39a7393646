apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: revocations.edgejobs.io
spec:
  group: edgejobs.io
  scope: Cluster
  names:
    kind: Revocation
    listKind: RevocationList
    plural: revocations
    singular: revocation
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Node, type: string, jsonPath: .spec.node}
    - {name: Observer, type: string, jsonPath: .spec.observer}
    - {name: Token, type: string, jsonPath: .spec.token}
    - {name: Public key, type: string, jsonPath: .spec.publicKey, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: >-
          A device's key, a token or an observer that is refused for good. `kubectl edgejobs revoke` creates it, and names it
          after the serial number of the certificate.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What is refused.
            type: object
            oneOf: [{required: [publicKey]}, {required: [observer]}]
            properties:
              publicKey:
                description: The Ed25519 key in base64. The bridge refuses it under every name.
                type: string
                pattern: '^[A-Za-z0-9+/]{43}=$'
              node: {type: string, description: The EdgeNode that had the key.}
              labels:
                description: That EdgeNode's labels, which `enroll --replace` restores if it has been deleted.
                type: object
                additionalProperties: {type: string}
              token: {type: string, description: The EnrollmentToken that had the key.}
              observer: {type: string, description: The name that `kubectl edgejobs observer` was given.}
