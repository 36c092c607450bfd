find_package(seawall REQUIRED COMPONENTS compiled sqlite)
