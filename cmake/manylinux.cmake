# The toolchain of the packages: conda-forge's g++, whose C library is glibc 2.28. `./dev package` installs it, and
# names it in CMAKE_CXX_COMPILER. Its name begins with the processor that it builds for.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_CXX_COMPILER)
get_filename_component(compiler_name ${CMAKE_CXX_COMPILER} NAME)
get_filename_component(compiler_folder ${CMAKE_CXX_COMPILER} DIRECTORY)
string(REGEX MATCH "^[^-]+" processor ${compiler_name})
set(sysroot ${compiler_folder}/../${processor}-conda-linux-gnu/sysroot)

if(NOT processor STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${processor})
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${processor} -L ${sysroot})
endif()

set(KERNWRIGHT_GLIBC 2.28 CACHE STRING "")
# Until glibc 2.34 these are libraries of their own.
set(CMAKE_CXX_STANDARD_LIBRARIES "-Wl,--as-needed -lpthread -ldl -lrt")
