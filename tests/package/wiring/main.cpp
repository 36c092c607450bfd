// Prints the parts whose macro reached this file. It links only if each reached the library too.

#include <cstdio>

int call_core();
int call_json();
int call_sqlite();

int main() {
#ifdef SEAWALL_SEPARATE_COMPILATION
  if (call_core() > 0) std::printf("core");
#endif
#ifdef SEAWALL_SEPARATE_JSON
  if (call_json() > 0) std::printf(" json");
#endif
#ifdef SEAWALL_SEPARATE_SQLITE
  if (call_sqlite() > 0) std::printf(" sqlite");
#endif
}
