pkg_check_modules(LibYaml REQUIRED IMPORTED_TARGET yaml-0.1)
edgejobs_library(edgejobs_config_edit FOLDERS . PUBLIC edgejobs_base PRIVATE PkgConfig::LibYaml)
