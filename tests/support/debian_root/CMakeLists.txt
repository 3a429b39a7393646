edgejobs_library(edgejobs_debian_root FOLDERS . PUBLIC edgejobs_test_support)
