# The emulated GPU. `kernwright emulate` preloads it into a program, in place of AMD's libhsa-runtime64.
# ROCm runs on x86-64 alone.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS isa/*.cc instructions/*.cc device/*.cc checks/*.cc)
# The program's own libraries are not built to be shared, so its readers of ELF and of metadata are compiled again here.
set(borrowed base/bytes.cc base/error.cc base/fmt.cc binary/elf.cc binary/amd/metadata.cc)
list(TRANSFORM borrowed PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(kw_emulator STATIC ${sources} ${borrowed})
set_target_properties(kw_emulator PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(kw_emulator PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(kw_emulator PUBLIC dep::fmt Threads::Threads PRIVATE dep::msgpack)
target_compile_options(kw_emulator PUBLIC -march=x86-64-v3)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Its own choice for clearing a few registers is `rep stos`, which takes long to start.
  target_compile_options(kw_emulator PRIVATE -mstringop-strategy=libcall)
endif()

# A product and a sum are fused only where the instruction says so, or in the matrix cores.
file(GLOB hot CONFIGURE_DEPENDS instructions/*.cc)
list(APPEND hot checks/lds_races.cc checks/pending_loads.cc device/access.cc device/block.cc device/regions.cc device/transfer.cc)
set(vectorised $<$<CONFIG:Release>:-O3> $<$<CONFIG:Release>:-funroll-loops> -fno-math-errno -fno-trapping-math)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS "${vectorised};-ffp-contract=off")
set_source_files_properties(instructions/matrix.cc PROPERTIES COMPILE_OPTIONS "${vectorised};-ffp-contract=fast")

set_property(SOURCE checks/lds_races.cc APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)

file(GLOB interface CONFIGURE_DEPENDS hsa/*.cc)
add_library(kernwright-emulator SHARED ${interface})
target_link_libraries(kernwright-emulator PRIVATE kw_emulator)
target_link_options(kernwright-emulator PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:-soname,libhsa-runtime64.so.1)
set_target_properties(kernwright-emulator PROPERTIES NO_SONAME ON LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kernwright)
add_dependencies(kernwright kernwright-emulator)
install(TARGETS kernwright-emulator LIBRARY DESTINATION lib/kernwright)
