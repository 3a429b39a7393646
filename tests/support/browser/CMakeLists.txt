edgejobs_library(edgejobs_browser FOLDERS . PUBLIC edgejobs_test_support)
