# Packs PROGRAM, the agent or the plugin, with every library that it loads. The targets `tarball` and `plugin-tarball`
# run it.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/scripting.cmake)

set(name ${PROGRAM}-${VERSION}-linux-${ARCHITECTURE})
set(top ${OUTPUT}/${name})
set(libraries ${top}/bin/${PROGRAM}.libs)
set(notices ${top}/share/doc/${PROGRAM})
set(dpkg_query dpkg-query --admindir=${SYSROOT}/var/lib/dpkg)

# Copies the licence of the Debian package `owner`, and notes where the source of its `library` is.
function(credit library owner)
  execute_process(COMMAND ${dpkg_query} --show [[--showformat=${source:Package} ${source:Version}\n]] ${owner}
    OUTPUT_VARIABLE origin COMMAND_ERROR_IS_FATAL ANY)
  # A package that is installed for several architectures has a line for each.
  string(REGEX MATCH "^[^\n]+" origin "${origin}")
  string(REGEX MATCH "^[^:]+" package ${owner})
  file(COPY_FILE ${SYSROOT}/usr/share/doc/${package}/copyright ${notices}/${package}.copyright)
  file(APPEND ${notices}/libraries.txt "${library} ${origin}\n")
endfunction()

# Copies what a program or library needs, and what that needs.
function(bundle_needs file)
  run(${OBJDUMP} --private-headers ${file} OUTPUT_VARIABLE headers)
  string(REGEX MATCHALL "NEEDED +[^\n]+" needs "${headers}")
  list(TRANSFORM needs REPLACE "NEEDED +" "")
  foreach(library ${needs})
    if(EXISTS ${libraries}/${library})
      continue()
    endif()
    unset(found)
    find_file(found ${library} PATHS ${SYSROOT}/usr/lib/${TRIPLET} ${SYSROOT}/lib/${TRIPLET}
      NO_DEFAULT_PATH NO_CACHE REQUIRED)
    file(COPY_FILE ${found} ${libraries}/${library})
    run(${dpkg_query} --search */${TRIPLET}/${library} OUTPUT_VARIABLE owner)
    string(REGEX MATCH "^[^ ]+[^: ]" owner "${owner}")
    credit(${library} ${owner})
    bundle_needs(${found})
  endforeach()
endfunction()

# Puts the starter in the program's place, and the program among its libraries under another name. Further arguments
# name helpers, which the program starts through the same loader.
function(bundle starter bundled_name)
  run(${STRIP} ${PROGRAMS}/${starter} -o ${top}/bin/${PROGRAM})
  run(${STRIP} ${PROGRAMS}/${PROGRAM} -o ${libraries}/${bundled_name})
  file(WRITE ${notices}/libraries.txt "# Each library, and the Debian source package that it was built from.\n")
  bundle_needs(${libraries}/${bundled_name})
  foreach(helper ${ARGN})
    run(${STRIP} ${PROGRAMS}/edgejobs-${helper} -o ${libraries}/${helper})
    bundle_needs(${libraries}/${helper})
  endforeach()
  # starter.cc says why.
  file(GLOB loader ${libraries}/ld-linux*)
  file(RENAME ${loader} ${libraries}/${PROGRAM})
endfunction()

file(REMOVE_RECURSE ${top})
file(MAKE_DIRECTORY ${libraries} ${notices})
if(PROGRAM STREQUAL kubectl-edgejobs)
  run(${CMAKE_COMMAND} --install ${BUILD} --component plugin --prefix ${top} OUTPUT_QUIET)
  bundle(edgejobs-plugin-starter plugin)
else()
  bundle(edgejobs-starter agent transfer)
  foreach(package ${EMBEDDED})
    credit(agent ${package})
  endforeach()
  run(${STRIP} ${PROGRAMS}/edgejobs-static-launcher -o ${top}/bin/edgejobs-launcher)
  set(packaging ${source}/edgecore/packaging)
  set(programs /opt/edgejobs/bin)
  configure_file(${packaging}/edgejobs-edgecore.service.in ${top}/lib/systemd/system/edgejobs-edgecore.service @ONLY)
  file(COPY ${packaging}/edgejobs-edgecore.path DESTINATION ${top}/lib/systemd/system)
  file(COPY ${packaging}/edgecore.yaml DESTINATION ${top}/share/edgejobs)
endif()

# Debian's copyright files point to these for the full texts.
foreach(licence Apache-2.0 GPL-2 GPL-3 LGPL-2.1)
  file(COPY /usr/share/common-licenses/${licence} DESTINATION ${notices}/common-licenses)
endforeach()
file(COPY ${source}/LICENSE DESTINATION ${notices})

archive(${top}.tar.gz ${OUTPUT} --gzip ${name})
file(REMOVE_RECURSE ${top})
