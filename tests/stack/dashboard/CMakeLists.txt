edgejobs_test(dashboard_test LABEL stack COST 90 LIBRARIES edgejobs_browser NEEDS programs edgejobs-fleet-sim)
edgejobs_test_threads(dashboard_test Pages.AJob*:Pages.ANode*)
