// Takes the place of src.hpp where only the build's wiring is tested, since it compiles in no time.
#pragma once

#ifdef SEAWALL_SEPARATE_JSON
#include <nlohmann/detail/abi_macros.hpp>
#endif
#ifdef SEAWALL_SEPARATE_SQLITE
#include <sqlite3.h>

int call_sqlite() {
  return sqlite3_libversion_number();
}
#endif
#ifdef SEAWALL_SEPARATE_JSON
int call_json() {
  return NLOHMANN_JSON_VERSION_MAJOR;
}
#endif
#ifdef SEAWALL_SEPARATE_COMPILATION
int call_core() {
  return 1;
}
#endif
