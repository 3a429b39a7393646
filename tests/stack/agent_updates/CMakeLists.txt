edgejobs_test(edgecore_changes_test LABEL stack LIBRARIES edgejobs_agent edgejobs_test_support)
add_dependencies(edgecore_changes_test edgejobs-test-agent edgejobs-edgecore)
edgejobs_test_versions(edgecore_changes_test containerd FILTER Upgrade.*:KubeEdge.IsUpgraded*:Self.Upgrades*)
