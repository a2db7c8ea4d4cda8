find_package(GTest REQUIRED)
kw_import(rapidcheck HEADER rapidcheck.h LIBRARY rapidcheck PACKAGE librapidcheck-dev)

kw_shared_headers(kw_test_headers ${standard_headers} gmock/gmock.h gtest/gtest.h rapidcheck.h)
target_link_libraries(kw_test_headers PRIVATE GTest::gmock dep::rapidcheck)
target_compile_options(kw_test_headers PRIVATE -O0)

# Each folder of unit/ tests the library of the same name, as the program <name>_tests.
add_custom_target(unit_tests)
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES ON RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
foreach(name IN LISTS folders)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/${name}/*.cc)
  if(NOT sources)
    continue()
  endif()
  add_executable(${name}_tests ${sources})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name}_tests PRIVATE -O0)
  target_compile_definitions(${name}_tests PRIVATE KERNWRIGHT_FIXTURES="tests/fixtures")
  target_link_libraries(${name}_tests PRIVATE kw_${name} GTest::gmock GTest::gtest_main dep::rapidcheck)
  kw_reuse_precompiled(${name}_tests kw_test_headers)
  add_dependencies(unit_tests ${name}_tests)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600)
endforeach()

# Libraries and programs that stand in for vendors' ones, a folder each.
file(GLOB stand_ins CONFIGURE_DEPENDS stand_ins/*/CMakeLists.txt)
foreach(list_file IN LISTS stand_ins)
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

# For bench/triage_examples/on_gpu.py.
add_executable(interpreted EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/triage_examples/interpreted.cc)
target_link_libraries(interpreted PRIVATE kw_tir)
