// Succeeds if the library that its argument names is gone after dlclose.

#include <dlfcn.h>

int main(int, char** arguments) {
  void* const library = dlopen(arguments[1], RTLD_NOW);
  if (library == nullptr || dlclose(library) != 0) return 1;
  return dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD) == nullptr ? 0 : 2;
}
