edgejobs_test(job_commands_test LABEL stack COST 30 LIBRARIES edgejobs_test_support NEEDS programs)
