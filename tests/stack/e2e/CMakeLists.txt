edgejobs_test(e2e_test LABEL stack COST 170 LIBRARIES edgejobs_test_schemas edgejobs_test_support NEEDS programs)
edgejobs_test_versions(e2e_test containerd Images.*:Credentials.*:*Containerd*)
