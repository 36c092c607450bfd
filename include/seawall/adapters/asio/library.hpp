// Which Asio the adapter is for: Boost's if SEAWALL_BOOST_ASIO is defined, and otherwise the standalone one.
#pragma once

#ifdef SEAWALL_BOOST_ASIO

#include <utility>  // which older versions of Boost.Asio use, and do not include
// clang-format off
#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/asio/use_awaitable.hpp>
// clang-format on

// Each has its own namespace, so that one program can use both.
#define SEAWALL_DETAIL_ASIO for_boost_asio

namespace seawall::detail::inline SEAWALL_DETAIL_ASIO {
namespace net = ::boost::asio;
}

#else

#include <asio/any_io_executor.hpp>
#include <asio/associated_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/co_spawn.hpp>
#include <asio/dispatch.hpp>
#include <asio/execution_context.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/system_executor.hpp>
#include <asio/use_awaitable.hpp>

#define SEAWALL_DETAIL_ASIO for_asio

namespace seawall::detail::inline SEAWALL_DETAIL_ASIO {
namespace net = ::asio;
}

#endif
