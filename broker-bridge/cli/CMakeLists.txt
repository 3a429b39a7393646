edgejobs_library(edgejobs_cli
  FOLDERS . completion dashboard delta jobs nodes plans setup views
  PUBLIC edgejobs_pki edgejobs_api edgejobs_http_server edgejobs_kube edgejobs_patch edgejobs_registry
  PRIVATE PkgConfig::Archive PkgConfig::Divsufsort PkgConfig::Lzma)

# The dashboard's pages are part of the program. So is the manual's page from which it takes its remedies.
file(GLOB assets CONFIGURE_DEPENDS dashboard/web/*.css dashboard/web/*.html dashboard/web/*.js dashboard/web/*.svg)
list(APPEND assets ${PROJECT_SOURCE_DIR}/docs/tasks/troubleshooting.md)
add_custom_command(OUTPUT assets.cc DEPENDS ${assets} ${PROJECT_SOURCE_DIR}/cmake/assets.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -DOUTPUT=assets.cc -P ${PROJECT_SOURCE_DIR}/cmake/assets.cmake)
target_sources(edgejobs_cli PRIVATE assets.cc)

add_executable(kubectl-edgejobs main.cc)
target_link_libraries(kubectl-edgejobs PRIVATE edgejobs_cli)
# kubectl asks a program of this name to complete the plugin's arguments.
add_custom_command(TARGET kubectl-edgejobs POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink kubectl-edgejobs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kubectl_complete-edgejobs)

# The plugin names these beside itself, where an installation has them.
set(data ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/../share/edgejobs)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${data})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/schemas/crds ${data}/crds SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/broker-bridge/chart ${data}/chart SYMBOLIC)
