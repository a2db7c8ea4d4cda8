kw_library(cli kw_port kw_emulate kw_inspect kw_explain kw_compare kw_profile kw_threads kw_latency kw_check kw_triage
           kw_capture kw_replay kw_setup kw_doctor kw_render dep::toml)

add_executable(kernwright main.cc)
target_link_libraries(kernwright PRIVATE kw_cli)
if(NOT KERNWRIGHT_SANITIZE AND NOT KERNWRIGHT_FUZZERS)
  target_link_options(kernwright PRIVATE -static-libstdc++ -static-libgcc)
endif()
install(TARGETS kernwright RUNTIME DESTINATION bin)

# kw_install_printed(path argument...) installs what the program prints as share/<path>. It is printed whenever
# the program is linked, so that any build of the program can be installed.
function(kw_install_printed path)
  set(file ${PROJECT_BINARY_DIR}/share/${path})
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
  add_custom_command(TARGET kernwright POST_BUILD COMMAND kernwright ${ARGN} --no-config > ${file}
                     BYPRODUCTS ${file} VERBATIM)
  install(FILES ${file} DESTINATION share/${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  kw_install_printed(man/man1/kernwright.1 man)
  kw_install_printed(bash-completion/completions/kernwright completion bash)
  kw_install_printed(zsh/site-functions/_kernwright completion zsh)
  kw_install_printed(fish/vendor_completions.d/kernwright.fish completion fish)
endif()
