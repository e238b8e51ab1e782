tutti_library(tutti_web PUBLIC tutti_engine tutti_net PRIVATE tutti_report)

# The page's files become string literals, so that the broker needs nothing beside itself.
foreach(name index.html page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  file(READ page/${name} text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"file(@text@)file\"" @ONLY)
endforeach()
target_include_directories(tutti_web PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
