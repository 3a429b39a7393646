pkg_check_modules(Vterm REQUIRED IMPORTED_TARGET vterm)
edgejobs_library(edgejobs_views_rig FOLDERS . PUBLIC edgejobs_cli edgejobs_test_support PRIVATE PkgConfig::Vterm)
