# Builds and installs the library and the command. Bazel builds the same code, and the tests too;
# tests/consumers/cases/same-library.sh compares the two builds' objects byte for byte.
cmake_minimum_required(VERSION 3.20...4.1)

file(STRINGS include/tilepool.h version REGEX "^#define TP_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(tilepool VERSION ${version} LANGUAGES C)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/tilepool.h)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_path(HWLOC_INCLUDE_DIR hwloc.h)
find_path(NUMA_INCLUDE_DIR numaif.h)
find_library(HWLOC_LIBRARY hwloc)
find_library(NUMA_LIBRARY numa)
if(NOT (HWLOC_INCLUDE_DIR AND NUMA_INCLUDE_DIR AND HWLOC_LIBRARY AND NUMA_LIBRARY))
  message(FATAL_ERROR "tilepool needs hwloc and libnuma, with their headers. Install them:\n"
    "  sudo apt install libhwloc-dev libnuma-dev     # Debian, Ubuntu\n"
    "  sudo dnf install hwloc-devel numactl-devel    # Fedora, RHEL\n"
    "or name their prefix in CMAKE_PREFIX_PATH.")
endif()

# ---- Flags, as in tools/bazel/defs.bzl ----

# These are the defaults of Bazel's toolchain. A distribution brings its own.
if(NOT CMAKE_C_FLAGS)
  set(CMAKE_C_FLAGS "-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=1 -fstack-protector -fno-omit-frame-pointer")
endif()
# The rest come after a parent project's flags, and so undo those that would change results.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
add_compile_options($<IF:$<CONFIG:Debug>,-O0,-O2> -D_GNU_SOURCE -fPIC -fvisibility=hidden
  -fno-fast-math -fno-math-errno -ffp-contract=off -fstack-clash-protection -fno-lto
  -ffunction-sections -fdata-sections)
# A link with fast math adds code that flushes the whole process's denormals to zero.
add_link_options(-O2 -fno-fast-math -fno-unsafe-math-optimizations
  LINKER:--as-needed,--gc-sections,-z,relro,-z,now)
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  add_compile_options(-w) # The parent's warnings may be errors.
endif()
include_directories(BEFORE . include)

# ---- The library ----

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" src/*.c)
set(kernels ${sources})
list(FILTER kernels INCLUDE REGEX /vector/)
list(FILTER sources EXCLUDE REGEX "/vector/|^src/kernels/(arm|x86)/")

# Compiles the vector kernels for one target, as src/kernels/targets.bzl does.
macro(tilepool_kernels target)
  add_library(tilepool_${target} OBJECT ${kernels})
  target_compile_options(tilepool_${target} PRIVATE
    $<$<CONFIG:Debug>:-O2> -fomit-frame-pointer -fno-stack-protector ${ARGN})
  target_compile_definitions(tilepool_${target} PRIVATE
    TPI_TARGET=${target} TPI_SIMD_HEADER="src/kernels/simd/${target}.h")
  list(APPEND parts tilepool_${target})
endmacro()

set(parts tilepool_common)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  file(GLOB backend CONFIGURE_DEPENDS src/kernels/x86/*.c)
  tilepool_kernels(portable -Os)
  tilepool_kernels(sse42 -msse4.2)
  tilepool_kernels(avx2 -mavx2 -mfma -mf16c -mtune=skylake)
  tilepool_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mbmi2 -mtune=icelake-server)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  file(GLOB backend CONFIGURE_DEPENDS src/kernels/arm/*.c)
  tilepool_kernels(portable -Os)
  tilepool_kernels(neon)
  tilepool_kernels(sve256 -march=armv8.2-a+sve -msve-vector-bits=256)
  tilepool_kernels(sve512 -march=armv8.2-a+sve -msve-vector-bits=512)
else()
  set(backend "")
  tilepool_kernels(portable)
endif()

add_library(tilepool_common OBJECT ${sources} ${backend})
target_include_directories(tilepool_common SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR} ${NUMA_INCLUDE_DIR})
# As the library "elements" in src/kernels/lower/BUILD.
list(FILTER sources INCLUDE REGEX "^src/kernels/lower/(convert|map|transcendental)")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -Os)

# The objects become one, whose hidden symbols can then be made local: a program that links the
# archive sees the same names as one that links the shared library.
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
set(merged "${PROJECT_BINARY_DIR}/tilepool$<CONFIG>.o")
add_custom_command(OUTPUT "${merged}" DEPENDS ${parts} ${objects} COMMAND_EXPAND_LISTS VERBATIM
  COMMAND "${CMAKE_LINKER}" -r -o "${merged}" ${objects}
  COMMAND "${CMAKE_OBJCOPY}" --localize-hidden "${merged}")
add_library(tilepool_static STATIC "${merged}")
set_target_properties(tilepool_static PROPERTIES
  OUTPUT_NAME tilepool EXPORT_NAME static LINKER_LANGUAGE C)
target_link_libraries(tilepool_static INTERFACE
  "$<BUILD_INTERFACE:${HWLOC_LIBRARY};${NUMA_LIBRARY}>" "$<INSTALL_INTERFACE:hwloc;numa>" m pthread)

add_library(tilepool SHARED ${objects})
set_target_properties(tilepool PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(tilepool PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/tools/package/exports.map")
target_link_libraries(tilepool PRIVATE ${HWLOC_LIBRARY} ${NUMA_LIBRARY} m pthread)

set_property(TARGET tilepool tilepool_static PROPERTY INTERFACE_INCLUDE_DIRECTORIES
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
add_library(tilepool::tilepool ALIAS tilepool)
add_library(tilepool::static ALIAS tilepool_static)

if(TILEPOOL_PYTHON) # pyproject.toml sets it.
  add_subdirectory(python/native)
  return()
endif()

# ---- The command, and installing ----

file(GLOB command CONFIGURE_DEPENDS tools/cli/*.c tools/graphs/*.c)
add_executable(tilepool_command ${command})
set_target_properties(tilepool_command PROPERTIES OUTPUT_NAME tilepool)
target_link_libraries(tilepool_command PRIVATE tilepool_static)

install(TARGETS tilepool_command)
install(TARGETS tilepool tilepool_static EXPORT tilepool
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES include/tilepool.h TYPE INCLUDE)

# The API only grows, so a release serves a request for any earlier one.
write_basic_package_version_file(tilepoolConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(package "${CMAKE_INSTALL_LIBDIR}/cmake/tilepool")
install(EXPORT tilepool NAMESPACE tilepool:: FILE tilepoolConfig.cmake DESTINATION "${package}")
install(FILES "${PROJECT_BINARY_DIR}/tilepoolConfigVersion.cmake" DESTINATION "${package}")

file(RELATIVE_PATH libdir_to_includedir
  "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(tools/package/tilepool.pc.in tilepool.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tilepool.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
