edgejobs_test(agent_test LABEL stack COST 45 LIBRARIES edgejobs_agent edgejobs_test_support
  NEEDS edgejobs-edgecore)
edgejobs_test_versions(agent_test containerd -BadDisk.*)
edgejobs_test_threads(agent_test AgentTest.*:PullTest.*:InterruptedPullTest.*)
