tutti_library(tutti_backends PUBLIC tutti_command tutti_formats tutti_net tutti_shepherd)

# tutti_backend([SOURCE FORM HOLDS kinds...] [PUBLIC libraries...] [PRIVATE libraries...])
# Makes the current folder a back end: its library, tutti_FOLDER, is linked into the agent, and the table
# includes its descriptor.hpp. FORM is how `source` names a site of this kind, such as flux:URI. The kinds are
# those that `holds` may be, the default first. The client, which links none of the agent, learns both from here,
# and makes a PATH absolute.
function(tutti_backend)
  cmake_parse_arguments(backend "" SOURCE "HOLDS;PUBLIC;PRIVATE" ${ARGN})
  get_filename_component(name ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  tutti_library(tutti_${name} PUBLIC ${backend_PUBLIC} PRIVATE ${backend_PRIVATE})
  set_property(GLOBAL APPEND PROPERTY TUTTI_BACKENDS ${name})
  if(backend_SOURCE)
    list(JOIN backend_HOLDS "," holds)
    set_property(GLOBAL APPEND PROPERTY TUTTI_SOURCE_FORMS ${backend_SOURCE}=${holds})
  endif()
endfunction()

# Defines TUTTI_SOURCE_FORMS for the target's code, as a string such as "flux:URI=reservation,placeholder ...".
function(tutti_define_source_forms target)
  get_property(forms GLOBAL PROPERTY TUTTI_SOURCE_FORMS)
  list(JOIN forms " " forms)
  target_compile_definitions(${target} PRIVATE TUTTI_SOURCE_FORMS="${forms}")
endfunction()

# The table comes last, once every back end has declared itself.
file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM lists REPLACE "/CMakeLists.txt" "" OUTPUT_VARIABLE folders)
list(REMOVE_ITEM folders table)
foreach(folder IN LISTS folders ITEMS table)
  add_subdirectory(${folder})
endforeach()
