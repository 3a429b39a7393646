edgejobs_test(scripts_test LABEL stack COST 40 LIBRARIES edgejobs_test_support NEEDS programs)
edgejobs_test_versions(scripts_test containerd DemoTest.Completes*)
edgejobs_test_versions(scripts_test mosquitto FullStack.*)
