# What is installed beside the program and the agent, and the packages. Every path is relative to the
# prefix, so an installed tree can be moved.

install(DIRECTORY support/kernwright DESTINATION include)
install(DIRECTORY schema skills DESTINATION share/kernwright)
install(FILES LICENSE README.md DESTINATION share/doc/kernwright)
install(DIRECTORY docs DESTINATION share/doc/kernwright)

# The licences of the code that is linked in, where the system keeps them.
foreach(package libfmt-dev liblz4-dev liblzma-dev libpcre2-dev libprotozero-dev libsqlite3-dev libtomlplusplus-dev libzstd-dev
                libarchive-dev libbz2-dev nettle-dev libdtl-dev libmsgpack-cxx-dev libutf8proc-dev robin-map-dev
                llvm-22-dev nlohmann-json3-dev rapidjson-dev zlib1g-dev)
  file(REAL_PATH ${KERNWRIGHT_LIBRARIES}/share/doc/${package}/copyright licence)
  install(FILES ${licence} DESTINATION share/doc/kernwright/third-party RENAME ${package} OPTIONAL)
endforeach()

# A wheel brings the Python package itself. This path is the one that Debian's python3 searches.
install(DIRECTORY python/kernwright DESTINATION lib/python3/dist-packages COMPONENT python PATTERN __pycache__ EXCLUDE)

set(KERNWRIGHT_GLIBC 2.36 CACHE STRING "The glibc that the compiler links against")
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The kernwright developers")
set(CPACK_PACKAGE_FILE_NAME kernwright-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${KERNWRIGHT_GLIBC})")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, hipcc, libclang-cpp22, python3")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
endif()
include(CPack)
