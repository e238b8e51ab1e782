tutti_library(tutti_web PUBLIC tutti_api tutti_engine)

# The page's files become a table of their names and texts.
file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
tutti_embed(tutti_web ${page_files})
foreach(file IN LISTS page_files)
  cmake_path(GET file FILENAME name)
  string(APPEND page_table "{\"/${name}\",\n#include \"${name}.inc\"\n},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@page_table@" @ONLY)
