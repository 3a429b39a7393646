edgejobs_test(plugin_test FOLDERS setup views LIBRARIES edgejobs_views_rig)
