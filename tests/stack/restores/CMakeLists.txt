edgejobs_test(restores_test LABEL stack COST 100 LIBRARIES edgejobs_test_support NEEDS programs)
