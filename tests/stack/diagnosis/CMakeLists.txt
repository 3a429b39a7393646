edgejobs_test(diagnosis_test LABEL stack
  LIBRARIES edgejobs_agent edgejobs_pki edgejobs_test_support edgejobs_test_schemas)
add_dependencies(diagnosis_test edgejobs-bridge edgejobs-edgecore kubectl-edgejobs)
edgejobs_test_versions(diagnosis_test containerd FILTER Doctor.*Containerd*:Doctor.*Disks*:Diagnose.TwoOperators*)
