edgejobs_test(e2e_test LABEL stack LIBRARIES edgejobs_test_schemas edgejobs_test_support)
add_dependencies(e2e_test edgejobs-bridge edgejobs-edgecore kubectl-edgejobs)
edgejobs_test_versions(e2e_test containerd FILTER Images.*:Credentials.*:*Containerd*)
