apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodesets.edgejobs.io
spec:
  group: edgejobs.io
  scope: Cluster
  names:
    kind: NodeSet
    listKind: NodeSetList
    plural: nodesets
    singular: nodeset
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Kind, type: string, jsonPath: ".metadata.ownerReferences[0].kind"}
    - {name: Job, type: string, jsonPath: ".metadata.ownerReferences[0].name"}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: >-
          Node names of a job that is too large to hold them in its status. The bridge creates it, and removes it once
          no status refers to it.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: The names.
            type: object
            required: [nodeNames]
            x-kubernetes-validations:
            - {rule: self == oldSelf, message: a NodeSet cannot be changed}
            properties:
              nodeNames:
                description: In the order of the job's status.packedNodes.
                type: array
                maxItems: 20000
                items: {type: string}
