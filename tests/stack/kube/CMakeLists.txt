edgejobs_test(kube_test LABEL stack COST 30 LIBRARIES edgejobs_bridge_host edgejobs_test_support)
edgejobs_test_threads(kube_test *)
