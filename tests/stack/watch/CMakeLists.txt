edgejobs_test(watch_test LABEL stack LIBRARIES edgejobs_views_rig)
add_dependencies(watch_test edgejobs-bridge edgejobs-edgecore kubectl-edgejobs)
