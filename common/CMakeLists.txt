edgejobs_library(edgejobs_base FOLDERS base
  PUBLIC fmt::fmt tl::expected nlohmann_json::nlohmann_json PRIVATE PkgConfig::LibYaml)
set_source_files_properties(base/version.cc PROPERTIES COMPILE_DEFINITIONS EDGEJOBS_VERSION="v${PROJECT_VERSION}")
# On its own, so that the check of a pure core can put another in its place.
set_source_files_properties(base/invariant.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

edgejobs_library(edgejobs_async FOLDERS async PUBLIC edgejobs_base Threads::Threads)
edgejobs_library(edgejobs_flags FOLDERS flags PUBLIC edgejobs_base)
edgejobs_library(edgejobs_crypto FOLDERS crypto PUBLIC edgejobs_base PRIVATE PkgConfig::Sodium OpenSSL::Crypto)
edgejobs_library(edgejobs_protocol FOLDERS protocol PUBLIC edgejobs_base edgejobs_crypto)
edgejobs_library(edgejobs_mqtt FOLDERS mqtt mqtt/netcheck mqtt/paho
  PUBLIC edgejobs_async edgejobs_protocol PRIVATE OpenSSL::SSL ${PAHO_C})
edgejobs_library(edgejobs_enroll FOLDERS enroll PUBLIC edgejobs_flags edgejobs_mqtt edgejobs_protocol)
edgejobs_library(edgejobs_http FOLDERS http PUBLIC edgejobs_async PRIVATE CURL::libcurl)
edgejobs_library(edgejobs_registry FOLDERS registry PUBLIC edgejobs_http edgejobs_protocol PRIVATE CURL::libcurl)
edgejobs_library(edgejobs_patch FOLDERS patch PUBLIC edgejobs_base PRIVATE PkgConfig::Lzma)

# They run only at start-up, or leave the work to the libraries for JSON, signatures and MQTT.
edgejobs_optimize_for_size(edgejobs_async edgejobs_enroll edgejobs_flags edgejobs_mqtt edgejobs_protocol)
