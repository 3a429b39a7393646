edgejobs_test(agent_updates_test LABEL stack COST 180 LIBRARIES edgejobs_agent edgejobs_test_support
  NEEDS edgejobs-test-agent edgejobs-edgecore)
edgejobs_test_versions(agent_updates_test containerd Upgrade.*:KubeEdge.IsUpgraded*:Self.Upgrades*)
