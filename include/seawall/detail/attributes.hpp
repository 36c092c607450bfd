// Inlining hints. The healthy path of a call is inlined whole; all else stays out of the call site.
#pragma once

#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define SEAWALL_INLINE [[gnu::always_inline]] inline
#define SEAWALL_INLINE_LAMBDA __attribute__((always_inline))
#define SEAWALL_NOINLINE [[gnu::noinline]] inline
#define SEAWALL_COLD [[gnu::noinline, gnu::cold]] inline
#else
#define SEAWALL_INLINE inline
#define SEAWALL_INLINE_LAMBDA
#define SEAWALL_NOINLINE inline
#define SEAWALL_COLD inline
#endif
