# What `cmake --install`, the Debian package and the tarball hold besides the programs.

add_custom_target(generated_files ALL)

# Installs what a program prints when given these arguments.
function(tutti_install_output file destination program)
  set(output ${PROJECT_BINARY_DIR}/generated/${file})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(OUTPUT ${output} COMMAND ${program} ${ARGN} > ${output} DEPENDS ${program})
  add_custom_target(generate_${file} DEPENDS ${output})
  add_dependencies(generated_files generate_${file})
  install(FILES ${output} DESTINATION ${destination})
endfunction()

foreach(program tutti tutti-broker tutti-agent)
  tutti_install_output(${program}.1 ${CMAKE_INSTALL_MANDIR}/man1 ${program} --manual)
endforeach()
tutti_install_output(tutti ${CMAKE_INSTALL_DATADIR}/bash-completion/completions tutti completion bash)
tutti_install_output(_tutti ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions tutti completion zsh)

install(FILES config/job.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/tutti)
install(DIRECTORY config/kubernetes DESTINATION ${CMAKE_INSTALL_DATADIR}/tutti USE_SOURCE_PERMISSIONS)
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY config/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/config USE_SOURCE_PERMISSIONS
  PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY config/systemd/ DESTINATION lib/systemd/system)

if(TUTTI_CONDA)
  include(cmake/Tarball.cmake)
else()
  include(cmake/Debian.cmake)
endif()
set(CPACK_STRIP_FILES ON)
include(CPack)
