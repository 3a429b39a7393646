edgejobs_library(edgejobs_api FOLDERS api PUBLIC edgejobs_protocol PRIVATE ${CCTZ} ZLIB::ZLIB)

edgejobs_library(edgejobs_core FOLDERS core core/jobs core/link core/nodes core/plans core/run core/transfers
  PUBLIC edgejobs_api edgejobs_protocol)
edgejobs_check_pure(edgejobs_core core)

edgejobs_library(edgejobs_kube FOLDERS kube
  PUBLIC edgejobs_api edgejobs_async edgejobs_flags PRIVATE edgejobs_http CURL::libcurl)
edgejobs_library(edgejobs_resolver FOLDERS registry PUBLIC edgejobs_registry)
edgejobs_library(edgejobs_http_server FOLDERS http PUBLIC edgejobs_mqtt PRIVATE ${MICROHTTPD})
edgejobs_library(edgejobs_metrics FOLDERS metrics PUBLIC edgejobs_core edgejobs_http_server)
edgejobs_library(edgejobs_pki FOLDERS pki PUBLIC edgejobs_enroll PRIVATE OpenSSL::Crypto)

edgejobs_library(edgejobs_bridge_host FOLDERS host
  PUBLIC edgejobs_core edgejobs_kube edgejobs_metrics edgejobs_pki edgejobs_resolver)
add_executable(edgejobs-bridge host/main.cc)
target_link_libraries(edgejobs-bridge PRIVATE edgejobs_bridge_host)

# It runs inside Mosquitto, which has no sanitizer, and OpenSSL may call it after Mosquitto has unloaded it.
add_library(edgejobs-mosquitto MODULE mosquitto_plugin/plugin.cc)
set_target_properties(edgejobs-mosquitto PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  CXX_VISIBILITY_PRESET default)
target_compile_options(edgejobs-mosquitto PRIVATE -fno-sanitize=all)
target_link_options(edgejobs-mosquitto PRIVATE -fno-sanitize=all LINKER:-z,nodelete)
target_link_libraries(edgejobs-mosquitto PRIVATE OpenSSL::SSL)
add_dependencies(edgejobs-bridge edgejobs-mosquitto)

add_subdirectory(cli)
