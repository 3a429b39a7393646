edgejobs_test(monitoring_test LABEL stack COST 30 LIBRARIES edgejobs_test_support
  NEEDS programs)
edgejobs_test_threads(monitoring_test Monitoring.*)
