# The archive that runs from any folder. It has every library that the programs need but the C library, which must be
# the host's own so that accounts from LDAP or SSSD resolve.
set_target_properties(tutti tutti-broker tutti-agent PROPERTIES INSTALL_RPATH $ORIGIN/../lib/tutti)
install(CODE "cmake_policy(VERSION ${CMAKE_VERSION})")
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/tutti
  DIRECTORIES ${TUTTI_CONDA}/lib
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|resolv|rt|util)\\.so")

# The licences of the environment's packages, which include those libraries and the ones that are only headers.
file(GLOB packages ${TUTTI_CONDA}/conda-meta/*.json)
foreach(package IN LISTS packages)
  file(READ ${package} record)
  string(JSON unpacked GET "${record}" extracted_package_dir)
  cmake_path(GET package STEM LAST_ONLY name)
  install(DIRECTORY ${unpacked}/info/licenses/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses/${name} OPTIONAL)
endforeach()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME tutti-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
