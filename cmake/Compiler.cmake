set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Designated initialisers leave members out on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # So that both builds read bytes alike.
  add_compile_options(-fsigned-char)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # g++ 12 raises these on correct uses of std::string and std::optional at -O2.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow -Wno-stringop-overread
                      -Wno-array-bounds)
endif()
if(KERNWRIGHT_WERROR)
  add_compile_options(-Werror)
endif()
add_link_options(LINKER:--gc-sections)

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld KERNWRIGHT_HAS_LLD)
if(KERNWRIGHT_HAS_LLD)
  # With this, lld refuses an order of archives that GNU ld, which most users have, cannot link.
  add_link_options(-fuse-ld=lld $<$<BOOL:${KERNWRIGHT_WERROR}>:LINKER:--warn-backrefs,--fatal-warnings>)
endif()

if(KERNWRIGHT_SANITIZE OR KERNWRIGHT_FUZZERS)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(KERNWRIGHT_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
