# The library that `profile`, `threads` and `capture` inject. It needs NVIDIA's headers to build, and links none of
# NVIDIA's libraries. This folder also builds alone (cmake -S agent), for example with a cross compiler.
cmake_minimum_required(VERSION 3.22)
project(kernwright_agent LANGUAGES CXX)

# It runs in other people's processes, where no sanitizer runtime is loaded.
foreach(options COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(inherited ${options})
  list(FILTER inherited EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${options} "${inherited}")
endforeach()
set(CMAKE_CXX_STANDARD 20)
set(folder ${CMAKE_BINARY_DIR}/lib/kernwright)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${folder})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${folder})
add_link_options(-static-libstdc++ -static-libgcc)

add_custom_target(agent ALL)
if(TARGET kernwright)
  add_dependencies(kernwright agent)
endif()

add_executable(kernwright-as-user as_user.cc)
add_dependencies(agent kernwright-as-user)
install(TARGETS kernwright-as-user RUNTIME DESTINATION lib/kernwright)

# A toolkit comes first; scripts/setup/cuda-headers.sh fetches whatever it lacks.
set(deps $ENV{HOME}/.cache/kernwright)
if(DEFINED ENV{KERNWRIGHT_DEPS})
  set(deps $ENV{KERNWRIGHT_DEPS})
endif()
set(KERNWRIGHT_CUDA_ROOTS $ENV{CUDA_HOME} /usr/local/cuda /opt/cuda ${deps}/cuda-tools/nvidia/cu13
    CACHE STRING "Where to look for NVIDIA's headers and nvcc")
set(where PATHS ${KERNWRIGHT_CUDA_ROOTS} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
find_path(cuda_include cuda.h ${where} PATH_SUFFIXES include)
find_path(cupti_include cupti_range_profiler.h ${where} PATH_SUFFIXES include extras/CUPTI/include)
find_path(sanitizer_include sanitizer.h ${where} PATH_SUFFIXES compute-sanitizer/include include)
find_program(nvcc nvcc ${where} PATH_SUFFIXES bin)
if(NOT cuda_include OR NOT cupti_include)
  message(WARNING "The headers of CUDA 12.6 or later were not found, so `profile` and `threads --kernel` will "
                  "not work in this build. Run ./dev setup, or set CUDA_HOME.")
  return()
endif()
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${cuda_include} ${cupti_include})

file(GLOB sources CONFIGURE_DEPENDS capture/*.cc core/*.cc cupti/*.cc native/*.cc python/*.cc)
add_library(kernwright-agent MODULE ${sources})
target_include_directories(kernwright-agent PRIVATE . ../src)
target_link_libraries(kernwright-agent PRIVATE cuda_headers pthread ${CMAKE_DL_LIBS})
if(COMMAND kw_precompile)
  kw_precompile(kernwright-agent algorithm chrono functional map mutex optional set span string thread vector cuda.h)
endif()
target_link_options(kernwright-agent PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(kernwright-agent PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(agent kernwright-agent)
install(TARGETS kernwright-agent LIBRARY DESTINATION lib/kernwright)

if(NOT sanitizer_include OR NOT nvcc)
  message(WARNING "nvcc or the Sanitizer API's headers were not found, so `threads --kernel` will not work in "
                  "this build. Run ./dev setup.")
  return()
endif()
target_sources(kernwright-agent PRIVATE sanitizer/access_patcher.cc sanitizer/api.cc sanitizer/block_map.cc)
target_include_directories(kernwright-agent SYSTEM PRIVATE ${sanitizer_include})
target_compile_definitions(kernwright-agent PRIVATE KERNWRIGHT_HAS_BLOCK_MAP)

# The probes are machine code, so they are built for every GPU that this nvcc knows.
execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE listed)
string(REGEX MATCHALL "sm_(7[5-9]|[89][0-9]|1[0-9][0-9])" gpus "${listed}")
list(JOIN gpus "," gpus)
foreach(probe access block)
  add_custom_command(
    OUTPUT ${folder}/${probe}-probe.fatbin
    COMMAND ${nvcc} --fatbin --compile-as-tools-patch -std=c++17 -I${CMAKE_CURRENT_SOURCE_DIR} -arch=compute_75 -code=${gpus}
            ${CMAKE_CURRENT_SOURCE_DIR}/sanitizer/${probe}_probe.cu -o ${folder}/${probe}-probe.fatbin
    DEPENDS sanitizer/${probe}_probe.cu sanitizer/${probe}_probe.h
    VERBATIM)
  add_custom_target(${probe}_probe DEPENDS ${folder}/${probe}-probe.fatbin)
  add_dependencies(agent ${probe}_probe)
  install(FILES ${folder}/${probe}-probe.fatbin DESTINATION lib/kernwright)
endforeach()
