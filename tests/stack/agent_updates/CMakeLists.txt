edgejobs_test(edgecore_changes_test LABEL stack COST 180 LIBRARIES edgejobs_agent edgejobs_test_support
  NEEDS edgejobs-test-agent edgejobs-edgecore)
edgejobs_test_versions(edgecore_changes_test containerd Upgrade.*:KubeEdge.IsUpgraded*:Self.Upgrades*)
