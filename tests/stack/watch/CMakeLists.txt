edgejobs_test(watch_test LABEL stack COST 40 LIBRARIES edgejobs_views_rig NEEDS programs)
