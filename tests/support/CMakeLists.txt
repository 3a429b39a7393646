edgejobs_library(edgejobs_test_support FOLDERS . PUBLIC edgejobs_enroll PRIVATE PkgConfig::Sodium)
# Only this file sees where the checkout is, so that the rest compiles alike in every checkout.
set_source_files_properties(paths.cc PROPERTIES COMPILE_DEFINITIONS
  "EDGEJOBS_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";EDGEJOBS_PROGRAM_DIR=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\"")
