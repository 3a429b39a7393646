edgejobs_test(plugin_test FOLDERS nodes plans setup views LIBRARIES edgejobs_views_rig)
