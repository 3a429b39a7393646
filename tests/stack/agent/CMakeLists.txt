edgejobs_test(edgecore_real_test LABEL stack COST 45 LIBRARIES edgejobs_agent edgejobs_test_support
  NEEDS edgejobs-edgecore)
edgejobs_test_versions(edgecore_real_test containerd -BadDisk.*)
edgejobs_test_threads(edgecore_real_test AgentTest.*:PullTest.*:InterruptedPullTest.*)
