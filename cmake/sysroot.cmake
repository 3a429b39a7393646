# cmake -DARCHITECTURE=armv7 -DSYSROOT=FOLDER -P sysroot.cmake
# Unpacks Debian's builds of the agent's libraries for another architecture, from this machine's apt sources.
# It needs no root, and changes nothing outside the directory.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/scripting.cmake)

set(packages libc6-dev libstdc++6 libcurl4-openssl-dev libexpected-dev libfmt-dev liblzma-dev libmicrohttpd-dev
  libnghttp2-dev libpaho-mqtt-dev libprotobuf-dev libsodium-dev libsqlite3-dev libssl-dev libtomlplusplus-dev
  libyaml-dev nlohmann-json3-dev)

set(work ${SYSROOT}.apt)
file(MAKE_DIRECTORY ${work}/lists/partial ${work}/archives/partial)
file(TOUCH ${work}/status)
# The hooks of this machine's apt would act on the machine's own files.
file(WRITE ${work}/apt.conf "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
  "#clear APT::Update::Post-Invoke-Success;\n")
set(debian ${${ARCHITECTURE}_debian})
set(apt apt-get -qq -c ${work}/apt.conf -o APT::Architecture=${debian} -o APT::Architectures=${debian}
  -o Dir::State=${work} -o Dir::State::status=${work}/status -o Dir::Cache=${work})
# A source that fails may be one that we need nothing from.
execute_process(COMMAND ${apt} update)
run(${apt} autoclean)
run(${apt} install --download-only --no-install-recommends ${packages})

# With as much of dpkg's database as tells which package a file is from.
file(REMOVE_RECURSE ${SYSROOT})
set(database ${SYSROOT}/var/lib/dpkg)
file(MAKE_DIRECTORY ${database}/info)
file(GLOB archives ${work}/archives/*.deb)
foreach(archive ${archives})
  run(dpkg-deb --vextract ${archive} ${SYSROOT} OUTPUT_VARIABLE files)
  run(dpkg-deb --field ${archive} OUTPUT_VARIABLE fields)
  string(REGEX MATCH "Package: ([^\n]+)" _ "${fields}")
  set(package ${CMAKE_MATCH_1})
  string(REGEX REPLACE "(^|\n)\\./" "\\1/" files "${files}")
  string(REGEX REPLACE "^/\n" "/.\n" files "${files}")
  file(WRITE ${database}/info/${package}.list "${files}")
  file(APPEND ${database}/status "Status: install ok installed\n${fields}\n")
endforeach()

# An absolute link would lead to this machine's file.
file(GLOB libraries ${SYSROOT}/usr/lib/${${ARCHITECTURE}_triplet}/*.so)
foreach(library ${libraries})
  if(IS_SYMLINK ${library})
    file(READ_SYMLINK ${library} destination)
    if(IS_ABSOLUTE ${destination})
      file(CREATE_LINK ${SYSROOT}${destination} ${library} SYMBOLIC)
    endif()
  endif()
endforeach()
