# tilepool._native, for pip. It holds the library and exports none of it, as in BUILD.
find_package(Python COMPONENTS Interpreter Development.SABIModule)
if(NOT Python_FOUND)
  message(FATAL_ERROR "tilepool needs Python's headers. Install them:\n"
    "  sudo apt install python3-dev      # Debian, Ubuntu\n"
    "  sudo dnf install python3-devel    # Fedora, RHEL")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tilepool_python MODULE ${sources})
# The run path finds an hwloc or libnuma from outside the system's directories.
set_target_properties(tilepool_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native.abi3 INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(tilepool_python PRIVATE tilepool_static Python::SABIModule)
target_link_options(tilepool_python PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
install(TARGETS tilepool_python DESTINATION tilepool)
