# cmake -DVERSION=0.2.0 -DTARBALLS=FOLDER -DOUTPUT=FOLDER -P image.cmake
# Makes one OCI archive, with a platform for each of the agent's tarballs in the directory.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/scripting.cmake)

set(work ${OUTPUT}/image.work)
set(blobs ${work}/layout/blobs/sha256)

# Moves a file among the blobs, and sets `descriptor` to the JSON members that refer to it.
function(store_file file type)
  file(SHA256 ${file} digest)
  file(SIZE ${file} size)
  file(RENAME ${file} ${blobs}/${digest})
  set(descriptor "\"mediaType\": \"application/vnd.oci.image.${type}\", \"digest\": \"sha256:${digest}\", \"size\": ${size}"
    PARENT_SCOPE)
endfunction()

function(store_json type template)
  file(CONFIGURE OUTPUT ${work}/blob CONTENT "${template}" @ONLY)
  store_file(${work}/blob ${type})
  set(descriptor ${descriptor} PARENT_SCOPE)
endfunction()

# Sets `descriptor` to that of an image with the tarball's files under /usr/local.
function(store_image tarball platform)
  file(REMOVE_RECURSE ${work}/root)
  file(MAKE_DIRECTORY ${work}/root/usr/local)
  run(tar --extract --file ${tarball} --directory ${work}/root/usr/local --strip-components 1 --exclude systemd)
  archive(${work}/layer ${work}/root usr)
  file(SHA256 ${work}/layer unpacked)
  run(gzip --no-name ${work}/layer)
  store_file(${work}/layer.gz layer.v1.tar+gzip)
  set(layer ${descriptor})
  store_json(config.v1+json [[{"os": "linux", @platform@,
    "config": {"Entrypoint": ["/usr/local/bin/edgejobs-edgecore"]},
    "rootfs": {"type": "layers", "diff_ids": ["sha256:@unpacked@"]}}]])
  store_json(manifest.v1+json [[{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
    "config": {@descriptor@}, "layers": [{@layer@}]}]])
  set(descriptor ${descriptor} PARENT_SCOPE)
endfunction()

file(REMOVE_RECURSE ${work})
file(MAKE_DIRECTORY ${blobs})
foreach(architecture ${architectures})
  set(tarball ${TARBALLS}/edgejobs-edgecore-${VERSION}-linux-${architecture}.tar.gz)
  if(EXISTS ${tarball})
    store_image(${tarball} "${${architecture}_platform}")
    list(APPEND images "{${descriptor}, \"platform\": {\"os\": \"linux\", ${${architecture}_platform}}}")
  endif()
endforeach()
if(NOT images)
  message(FATAL_ERROR "${TARBALLS} has no tarball of version ${VERSION}")
endif()

list(JOIN images ", " images)
store_json(index.v1+json [[{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json",
  "manifests": [@images@]}]])
file(CONFIGURE OUTPUT ${work}/layout/index.json @ONLY CONTENT [[{"schemaVersion": 2,
  "manifests": [{@descriptor@, "annotations": {"org.opencontainers.image.ref.name": "v@VERSION@"}}]}]])
file(WRITE ${work}/layout/oci-layout [[{"imageLayoutVersion": "1.0.0"}]])
archive(${OUTPUT}/edgejobs-edgecore-${VERSION}.oci.tar ${work}/layout oci-layout index.json blobs)
file(REMOVE_RECURSE ${work})
