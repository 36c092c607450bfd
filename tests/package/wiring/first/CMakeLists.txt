find_package(seawall REQUIRED COMPONENTS json asio)

# A user's own package may depend on seawall::compiled.
add_library(users_library INTERFACE)
target_link_libraries(users_library INTERFACE seawall::compiled seawall::json)
install(TARGETS users_library EXPORT users_package)
install(EXPORT users_package DESTINATION share)
