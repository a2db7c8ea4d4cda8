# Lowest layer first; docs/architecture.md says what may include what.
foreach(folder base model render source binary runtime analysis capture
               port inspect explain compare profile threads latency check triage doctor cli)
  add_subdirectory(${folder})
endforeach()
