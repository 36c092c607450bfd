// Only compiled. ASIO_NAMESPACE names the Asio that the target should have chosen.

#include <seawall/adapters/asio.hpp>
#include <type_traits>

using operation = ASIO_NAMESPACE::awaitable<int> (*)();

static_assert(std::is_same_v<decltype(seawall::async_try_call(seawall::pipeline_builder("consumer").build(),
                                                              operation(), ASIO_NAMESPACE::use_awaitable)),
                             ASIO_NAMESPACE::awaitable<seawall::outcome<int>>>);
