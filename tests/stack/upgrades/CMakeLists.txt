edgejobs_test(upgrades_test LABEL stack LIBRARIES edgejobs_fault_rig edgejobs_test_schemas)
add_dependencies(upgrades_test edgejobs-bridge edgejobs-edgecore edgejobs-test-agent kubectl-edgejobs)
edgejobs_test_versions(upgrades_test containerd FILTER *Containerd*:*Digest*:*PrivateImage*:*MissingVersion*)
