# What `cmake --install` and the Debian package hold besides the programs.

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
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY config/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/config PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY config/systemd/ DESTINATION lib/systemd/system)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Tutti authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "passwd, procps")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS slurm-client)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Tutti finds a time at which several Slurm, Flux or plain clusters all have room,\nbooks all of them or none, and starts a job's parts together.")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/config/debian/postinst)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
