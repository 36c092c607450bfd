// The only source of seawall::compiled.

#include <seawall/src.hpp>
