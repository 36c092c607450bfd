# A user's project, which asks an installed Seawall for release 1.0.0 and all its components.
# Pinned: this file never changes. See tests/release_1_0/README.md.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(seawall 1.0.0 REQUIRED COMPONENTS asio boost_asio curl fmt grpc json kafka postgres prometheus sqlite)
include(targets.cmake)
