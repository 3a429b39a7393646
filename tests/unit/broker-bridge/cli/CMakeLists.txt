edgejobs_test(plugin_test FOLDERS dashboard delta nodes plans setup views LIBRARIES edgejobs_views_rig)
