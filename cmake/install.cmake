# Headers, a CMake package and a pkg-config file. All paths are relative, so the prefix can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/seawall)

install(DIRECTORY include/seawall TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS ${seawall_targets} EXPORT seawall-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT seawall-targets NAMESPACE seawall:: DESTINATION ${package_dir})

# A program written against one release works with every later one.
write_basic_package_version_file(seawall-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/seawall-config.cmake ${PROJECT_BINARY_DIR}/seawall-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/seawall.pc.in seawall.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/seawall.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
