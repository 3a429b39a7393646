add_subdirectory(config_edit)

edgejobs_library(edgejobs_runner FOLDERS runner PUBLIC edgejobs_protocol)
edgejobs_check_pure(edgejobs_runner runner)

add_library(edgejobs_proto STATIC)
set_target_properties(edgejobs_proto PROPERTIES UNITY_BUILD ${EDGEJOBS_UNITY} UNITY_BUILD_BATCH_SIZE 0)
foreach(name cri containers content diff images introspection leases snapshots)
  set(proto schemas/proto/${name}.proto)
  set(generated ${PROJECT_BINARY_DIR}/generated/schemas/proto/${name}.pb)
  add_custom_command(OUTPUT ${generated}.cc ${generated}.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/generated
    COMMAND protobuf::protoc --cpp_out=${PROJECT_BINARY_DIR}/generated ${proto}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    DEPENDS ${PROJECT_SOURCE_DIR}/${proto})
  target_sources(edgejobs_proto PRIVATE ${generated}.cc)
endforeach()
target_include_directories(edgejobs_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)

# The kernel maps the neighbours of each page that is read, so most of a shared library becomes resident however little
# of it runs. Protobuf reads only containerd's replies. The TLS, signature and MQTT libraries must stay shared, so that
# the distribution patches them. From version 22, protobuf's archive needs dozens of Abseil's.
string(REGEX REPLACE "\\.so$" ".a" protobuf_archive "${Protobuf_LITE_LIBRARY_RELEASE}")
if(EDGEJOBS_EMBED AND NOT EDGEJOBS_SANITIZE AND Protobuf_VERSION VERSION_LESS 3.22 AND EXISTS "${protobuf_archive}")
  target_include_directories(edgejobs_proto SYSTEM PUBLIC ${Protobuf_INCLUDE_DIRS})
  target_link_libraries(edgejobs_proto PUBLIC ${protobuf_archive} Threads::Threads)
  # The packages carry the licence of each Debian package in this list.
  set_property(GLOBAL APPEND PROPERTY EDGEJOBS_EMBEDDED_PACKAGES libprotobuf-dev)
else()
  target_link_libraries(edgejobs_proto PUBLIC protobuf::libprotobuf-lite)
endif()

edgejobs_library(edgejobs_agent
  FOLDERS commands containerd control doctor executors/pull executors/update host journal targets
  PUBLIC edgejobs_enroll edgejobs_runner
  PRIVATE edgejobs_config_edit edgejobs_proto PkgConfig::Nghttp2 SQLite::SQLite3)

edgejobs_optimize_for_size(edgejobs_agent edgejobs_config_edit edgejobs_proto edgejobs_runner)

add_executable(edgejobs-edgecore main.cc)
target_link_libraries(edgejobs-edgecore PRIVATE edgejobs_agent)
target_link_options(edgejobs-edgecore PRIVATE "$<${EDGEJOBS_LTO}:-flto;-flto=auto>")

# libstdc++ can go into the program only if no shared library needs it, so fmt and protobuf must go in too.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ HAS_STATIC_LIBSTDCXX)
get_property(embedded GLOBAL PROPERTY EDGEJOBS_EMBEDDED_PACKAGES)
if(libprotobuf-dev IN_LIST embedded AND HAS_STATIC_LIBSTDCXX AND fmt_VERSION MATCHES "^(9|10)\\.")
  target_sources(edgejobs-edgecore PRIVATE embedded_fmt.cc)
  target_link_options(edgejobs-edgecore PRIVATE -static-libstdc++ -static-libgcc)
  edgejobs_optimize_for_size(edgejobs-edgecore)
  # The licence of GCC's own libraries asks for no notice.
  set_property(GLOBAL APPEND PROPERTY EDGEJOBS_EMBEDDED_PACKAGES libfmt-dev)
endif()

edgejobs_library(edgejobs_transfer FOLDERS transfer
  PUBLIC edgejobs_agent edgejobs_patch edgejobs_registry PRIVATE edgejobs_proto OpenSSL::Crypto ${MICROHTTPD})
edgejobs_optimize_for_size(edgejobs_transfer)
add_executable(edgejobs-transfer transfer/main.cc)
target_link_libraries(edgejobs-transfer PRIVATE edgejobs_transfer)
add_dependencies(edgejobs-edgecore edgejobs-transfer)

add_executable(edgejobs-launcher launcher/main.cc)
target_compile_options(edgejobs-launcher PRIVATE -fno-exceptions)
add_dependencies(edgejobs-edgecore edgejobs-launcher)

# Relocations are read once and stay resident. Packed, they take a twentieth of the room. The loader knows the form
# from glibc 2.36, and the linker only for some architectures: for the others it warns.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:-z,pack-relative-relocs LINKER:--fatal-warnings)
check_cxx_source_compiles("#include <features.h>\nstatic_assert(__GLIBC_PREREQ(2, 36));\nint main() {}"
  EDGEJOBS_PACKS_RELOCATIONS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
if(EDGEJOBS_PACKS_RELOCATIONS)
  target_link_options(edgejobs-edgecore PRIVATE LINKER:-z,pack-relative-relocs)
endif()
