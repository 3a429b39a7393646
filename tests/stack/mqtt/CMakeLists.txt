edgejobs_test(mqtt_test LABEL stack COST 55 LIBRARIES edgejobs_test_support)
# The one that is left out would take minutes there.
edgejobs_test_threads(mqtt_test -Traffic.ABurstArrivesWhole*)
