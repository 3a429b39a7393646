# The Debian packages: one for each component of install.cmake, with what only a package should hold.

find_program(GIT git)
if(GIT AND NOT EDGEJOBS_MAINTAINER)
  execute_process(COMMAND ${GIT} -c user.useConfigOnly=true var GIT_AUTHOR_IDENT
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE author ERROR_QUIET)
  if(NOT author)
    execute_process(COMMAND ${GIT} log -1 "--format=%an <%ae>"
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE author ERROR_QUIET)
  endif()
  string(REGEX MATCH "^.*>" EDGEJOBS_MAINTAINER "${author}")
endif()

# A source archive has no history, and CPack makes no package without a maintainer.
if(NOT EDGEJOBS_MAINTAINER)
  set(EDGEJOBS_MAINTAINER "Unknown <unknown@unknown.invalid>")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "${EDGEJOBS_MAINTAINER}")
# CPack would put this before each package's own summary.
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

add_custom_target(debs COMMAND ${CMAKE_CPACK_COMMAND} WORKING_DIRECTORY ${PROJECT_BINARY_DIR})

# edgejobs_deb(COMPONENT NAME SUMMARY DESCRIPTION PROGRAM...)
macro(edgejobs_deb component package summary description)
  string(TOUPPER ${component} group)
  set(CPACK_DEBIAN_${group}_PACKAGE_NAME ${package})
  set(CPACK_DEBIAN_${group}_DESCRIPTION "${summary}
EdgeJobs runs KubeEdge's node jobs (image pre-pulls, upgrades and config
changes) on devices behind NAT, over any MQTT broker.

${description}")
  # For a broker, a cluster or a registry whose certificate is from a public authority.
  set(CPACK_DEBIAN_${group}_PACKAGE_DEPENDS ca-certificates)
  foreach(part ${component} ${component}-debian)
    list(APPEND CPACK_COMPONENTS_ALL ${part})
    string(TOUPPER ${part} key)
    set(CPACK_COMPONENT_${key}_GROUP ${component})
  endforeach()
  edgejobs_deb_documents(${package} ${component}-debian)
  add_dependencies(debs ${ARGN})
endmacro()

function(edgejobs_deb_documents package component)
  set(folder ${PROJECT_BINARY_DIR}/debian/${package})
  string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
  file(WRITE ${folder}/changelog "${package} (${PROJECT_VERSION}) unstable; urgency=medium\n\n"
    "  * Release ${PROJECT_VERSION}.\n\n -- ${EDGEJOBS_MAINTAINER}  ${now}\n")
  file(WRITE ${folder}/copyright "Copyright 2026 the EdgeJobs authors.\n\n"
    "EdgeJobs is licensed under the Apache License, Version 2.0. On Debian, its\n"
    "text is in /usr/share/common-licenses/Apache-2.0.\n")
  install(CODE "execute_process(COMMAND gzip -9nkf [[${folder}/changelog]] COMMAND_ERROR_IS_FATAL ANY)"
    COMPONENT ${component} EXCLUDE_FROM_ALL)
  install(FILES ${folder}/changelog.gz ${folder}/copyright DESTINATION share/doc/${package}
    COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

edgejobs_deb(agent edgejobs-edgecore "agent that runs EdgeJobs' jobs on a device"
  "This package has the agent, its launcher and its systemd service."
  edgejobs-edgecore edgejobs-launcher)
string(APPEND CPACK_DEBIAN_AGENT_PACKAGE_DEPENDS ", init-system-helpers (>= 1.52)")
# dpkg-shlibdeps looks only at symbols, and misses this need.
if(EDGEJOBS_PACKS_RELOCATIONS)
  set(CPACK_DEBIAN_AGENT_PACKAGE_BREAKS "libc6 (<< 2.36)")
endif()
# k3s and k0s bring their own, beside which apt should not start a second.
set(CPACK_DEBIAN_AGENT_PACKAGE_SUGGESTS containerd)
set(packaging ${PROJECT_SOURCE_DIR}/edgecore/packaging)
file(GLOB CPACK_DEBIAN_AGENT_PACKAGE_CONTROL_EXTRA ${packaging}/debian/*)
install(FILES ${packaging}/edgecore.yaml DESTINATION /etc/edgejobs COMPONENT agent-debian EXCLUDE_FROM_ALL)
get_property(embedded GLOBAL PROPERTY EDGEJOBS_EMBEDDED_PACKAGES)
foreach(library ${embedded})
  install(FILES ${CMAKE_SYSROOT}/usr/share/doc/${library}/copyright DESTINATION share/doc/edgejobs-edgecore
    RENAME ${library}.copyright COMPONENT agent-debian EXCLUDE_FROM_ALL)
endforeach()

if(NOT EDGEJOBS_AGENT_ONLY)
  edgejobs_deb(bridge edgejobs-bridge "controller that sends a cluster's node jobs to devices"
    "This package has the bridge between the API server and the broker." edgejobs-bridge)
  # For the time zones of rollout windows.
  string(APPEND CPACK_DEBIAN_BRIDGE_PACKAGE_DEPENDS ", tzdata")
  set(CPACK_DEBIAN_BRIDGE_PACKAGE_RECOMMENDS kubectl-edgejobs)
  set(CPACK_DEBIAN_BRIDGE_PACKAGE_SUGGESTS mosquitto)

  edgejobs_deb(plugin kubectl-edgejobs "kubectl plugin that sets up and steers EdgeJobs"
    "This package has the plugin, the CRDs, the Helm chart and example jobs." kubectl-edgejobs)
  string(APPEND CPACK_DEBIAN_PLUGIN_PACKAGE_DEPENDS ", tzdata")
  # Debian's zsh looks in site-functions only under /usr/local.
  install(CODE [[
    set(zsh "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/zsh")
    if(EXISTS "${zsh}/site-functions")
      file(RENAME "${zsh}/site-functions" "${zsh}/vendor-completions")
    endif()]] COMPONENT plugin-debian EXCLUDE_FROM_ALL)
  set(CPACK_DEBIAN_PLUGIN_PACKAGE_SUGGESTS "kubectl | kubernetes-client, mosquitto-clients")
endif()

include(CPack)
