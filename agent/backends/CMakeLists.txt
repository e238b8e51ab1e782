tutti_library(tutti_backends PUBLIC tutti_command tutti_formats tutti_net tutti_shepherd)

# tutti_backend([SOURCE FORM] [PUBLIC libraries...] [PRIVATE libraries...])
# Makes the current folder a back end: its library, tutti_FOLDER, is linked into the agent, and the table
# includes its descriptor.hpp. FORM is how `source` names a site of this kind, such as flux:URI. The client,
# which links none of the agent, learns the forms from here, and makes a PATH absolute.
function(tutti_backend)
  cmake_parse_arguments(backend "" SOURCE "" ${ARGN})
  get_filename_component(name ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  tutti_library(tutti_${name} ${backend_UNPARSED_ARGUMENTS})
  set_property(GLOBAL APPEND PROPERTY TUTTI_BACKENDS ${name})
  set_property(GLOBAL APPEND PROPERTY TUTTI_SOURCE_FORMS ${backend_SOURCE})
endfunction()

# Defines TUTTI_SOURCE_FORMS for the target's code, as a string such as "flux:URI slurm:PATH".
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
