# An overlay port, which packages the checkout that it is in.

get_filename_component(SOURCE_PATH "${CURRENT_PORT_DIR}/../../.." ABSOLUTE)
if(NOT EXISTS "${SOURCE_PATH}/include/seawall/version.hpp")
  message(FATAL_ERROR "This port builds the checkout around it. Name cmake/vcpkg in a checkout, not a copy.")
endif()
set(VCPKG_BUILD_TYPE release)  # there are only headers

vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}")
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH share/cmake/seawall)

include("${CURRENT_PACKAGES_DIR}/share/seawall/seawall-config-version.cmake")
if(NOT PACKAGE_VERSION STREQUAL VERSION)
  message(FATAL_ERROR "vcpkg.json says ${VERSION}, but the checkout is version ${PACKAGE_VERSION}.")
endif()

file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/share/doc")
file(INSTALL "${CURRENT_PORT_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
