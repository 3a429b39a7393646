# The settings of an EdgeJobs fleet, for the bridge and for new join files.
version: 1
broker:
  addresses:
    - mqtts://127.0.0.1:25805
  retain: true
issuesClientCertificates: true
topicPrefix: edgejobs/v1
