# What `cmake --install` installs. The components are bridge, plugin and agent.

include(GNUInstallDirs)
set(data_folder ${CMAKE_INSTALL_DATADIR}/edgejobs)

# Unlike install(DIRECTORY), this copies what a symbolic link leads to.
function(edgejobs_install_data folder name)
  set(folder ${PROJECT_SOURCE_DIR}/${folder})
  file(GLOB_RECURSE files FOLLOW_SYMLINKS CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  foreach(file ${files})
    file(REAL_PATH ${folder}/${file} source)
    file(READ ${source} start LIMIT 2)
    set(kind FILES)
    if(start MATCHES "^#!")
      set(kind PROGRAMS)
    endif()
    install(${kind} ${source} DESTINATION ${data_folder}/${name} RENAME ${file} COMPONENT plugin)
  endforeach()
endfunction()

# The plugin prints its own scripts, so a cross build has none.
function(edgejobs_install_completion shell path)
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(script ${PROJECT_BINARY_DIR}/completion.${shell})
  # An earlier installation may have left one that only root can write.
  install(CODE "file(REMOVE [[${script}]])
    execute_process(COMMAND [[$<TARGET_FILE:kubectl-edgejobs>]] completion ${shell} OUTPUT_FILE [[${script}]]
      COMMAND_ERROR_IS_FATAL ANY)" COMPONENT plugin)
  install(FILES ${script} DESTINATION ${CMAKE_INSTALL_DATADIR} RENAME ${path} COMPONENT plugin)
endfunction()

install(TARGETS edgejobs-edgecore edgejobs-launcher COMPONENT agent)
# The agent looks for it in ../libexec, from its own directory.
install(TARGETS edgejobs-transfer DESTINATION libexec/edgejobs COMPONENT agent)
add_subdirectory(edgecore/packaging)
if(EDGEJOBS_AGENT_ONLY)
  return()
endif()

install(TARGETS edgejobs-bridge COMPONENT bridge)
# `init` looks for it in ../libexec, from its own directory. In lib, CPack would have the package run ldconfig.
install(TARGETS edgejobs-mosquitto DESTINATION libexec/edgejobs COMPONENT bridge)

install(TARGETS kubectl-edgejobs COMPONENT plugin)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kubectl_complete-edgejobs TYPE BIN COMPONENT plugin)
edgejobs_install_completion(bash bash-completion/completions/kubectl-edgejobs)
edgejobs_install_completion(zsh zsh/site-functions/_kubectl-edgejobs)
edgejobs_install_completion(fish fish/vendor_completions.d/kubectl-edgejobs.fish)
edgejobs_install_data(schemas/crds crds)
edgejobs_install_data(schemas/rbac rbac)
edgejobs_install_data(schemas/policy policy)
edgejobs_install_data(schemas/examples examples)
edgejobs_install_data(broker-bridge/chart chart)
