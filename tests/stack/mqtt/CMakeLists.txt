edgejobs_test(mqtt_test LABEL stack COST 55 LIBRARIES edgejobs_test_support)
edgejobs_test_threads(mqtt_test *)
