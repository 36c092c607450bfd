# The POSIX thread model is the one in which g++ 12 has std::thread and std::mutex.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
# An unoptimized batch of tests has more sections than a plain object file can hold.
set(CMAKE_CXX_FLAGS_INIT -Wa,-mbig-obj)
