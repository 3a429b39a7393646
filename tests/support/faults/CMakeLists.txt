edgejobs_library(edgejobs_fault_rig FOLDERS . PUBLIC edgejobs_test_support)
