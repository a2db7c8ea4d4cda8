# Lowest layer first; docs/architecture.md says what may include what.
foreach(folder base model render source runtime performance binary profiles captures tir ascend)
  add_subdirectory(${folder})
endforeach()
file(GLOB commands CONFIGURE_DEPENDS LIST_DIRECTORIES ON commands/*)
foreach(folder IN LISTS commands)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(cli)
