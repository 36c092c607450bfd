// Makes the linker refuse a program that has SEAWALL_SEPARATE_COMPILATION in only some of its files.
#pragma once

#if defined(__GNUC__) && defined(__ELF__)
// Each mode defines a symbol, and weakly declares the other's with the wrong type: a linker refuses to match
// a thread-local symbol with one that is not, even in a shared library. Link-time optimization may put both
// modes in one object, and there the label clashes. It is local, as ThinLTO may keep a function twice.
#define SEAWALL_REFUSE(other, type)                                                     \
  __asm__(".weak " #other "\n.type " #other ", " #type "\n.set .Lseawall_keep, " #other \
          "\nseawall_separate_compilation_is_on_in_only_some_files:")
extern "C" {
#ifdef SEAWALL_SEPARATE_COMPILATION
[[gnu::weak, gnu::used, gnu::visibility("default")]]  // Not inline: with g++, that would defeat dlclose.
__thread char seawall_separate_compilation_is_on_in_some_files;  // NOLINT(misc-definitions-in-headers)
[[gnu::used]] inline void seawall_refuse_header_only_files() {
  SEAWALL_REFUSE(seawall_separate_compilation_is_off_in_some_files, STT_TLS);
}
#else
[[gnu::used, gnu::visibility("default")]] inline void seawall_separate_compilation_is_off_in_some_files() {
  SEAWALL_REFUSE(seawall_separate_compilation_is_on_in_some_files, STT_OBJECT);
}
#endif
}
#elif defined(_MSC_VER) && defined(SEAWALL_SEPARATE_COMPILATION)
#pragma detect_mismatch("SEAWALL_SEPARATE_COMPILATION", "on")
#elif defined(_MSC_VER)
#pragma detect_mismatch("SEAWALL_SEPARATE_COMPILATION", "off")
#endif
