edgejobs_test(chart_test LABEL stack COST 35 LIBRARIES edgejobs_pki edgejobs_test_support NEEDS programs)
edgejobs_test_versions(chart_test mosquitto Release.TheBroker*)
