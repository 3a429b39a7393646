edgejobs_library(edgejobs_config_edit FOLDERS . PUBLIC edgejobs_base)
