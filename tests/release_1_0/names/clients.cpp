// The adapters for libcurl, gRPC, Asio, fmt, JSON and Prometheus.
// Pinned: this file never changes. See tests/release_1_0/README.md.

#include <asio/bind_executor.hpp>
#include <seawall/adapters/asio.hpp>
#include <seawall/adapters/curl.hpp>
#include <seawall/adapters/fmt.hpp>
#include <seawall/adapters/grpc.hpp>
#include <seawall/adapters/json.hpp>
#include <seawall/adapters/prometheus.hpp>

#include "checks.hpp"

namespace release_1_0 {

template <class Pipeline>
constexpr bool takes_requests() {
  GIVES(outcome<curl_reply>, some<const curl_client&>().try_call(some<const Pipeline&>(), {.url = ""}));
  GIVES(outcome<curl_reply>, some<const curl_client&>().try_call(some<const Pipeline&>(), {}, {.key = ""}));
  GIVES(curl_reply, some<const curl_client&>().call(some<const Pipeline&>(), {.url = ""}));
  GIVES(curl_reply, some<const curl_client&>().call(some<const Pipeline&>(), {}, {.key = ""}));
  return true;
}

inline void names(const curl_client& web, const curl_reply& reply) {
  static_assert(takes_requests<pipeline<retry>>() && takes_requests<any_pipeline<curl_reply>>() &&
                takes_requests<configured_pipeline<>>());
  static_assert(std::default_initializable<curl_client> && std::copyable<curl_client>);
  COMPILES(curl_client({.max_idle = 1}));
  GIVES(curl_reply, web.perform(some<const context&>(), {.url = ""}));
  GIVES(verdict, reply.verdict());
  GIVES(bool, reply.ok());
  GIVES_NOEXCEPT(std::optional<std::string_view>, reply.header(std::string_view()));
  GIVES(verdict, result_traits<curl_reply>::classify(reply));
}

/// As protoc writes one.
struct stub {
  struct async_part {
    void get(grpc::ClientContext* rpc, const int* request, std::string* reply,
             std::function<void(grpc::Status)> done);
  };

  grpc::Status get(grpc::ClientContext* rpc, const int& request, std::string* reply);
  async_part* async();
};

using text_reply = grpc_reply<std::string>;

inline void names(const std::shared_ptr<stub>& service, const text_reply& reply, const context& ctx) {
  using blocking = seawall::grpc_call<stub, int, std::string>;
  GIVES(blocking, seawall::grpc_call(service, &stub::get, 1));
  GIVES(blocking, seawall::grpc_call(service, &stub::get, 1, {.configure = nullptr}));
  GIVES(blocking::method, &stub::get);
  GIVES(text_reply, some<const blocking&>()(ctx));

  using async = grpc_async_call<stub, stub::async_part, int, std::string>;
  GIVES(async, grpc_async_call(service, &stub::async_part::get, 1));
  GIVES(async, grpc_async_call(service, &stub::async_part::get, 1, {.configure = nullptr}));
  GIVES(async::method, &stub::async_part::get);
  static_assert(callback_operation<const async, text_reply> && std::copyable<blocking> &&
                std::copyable<async>);

  GIVES_NOEXCEPT(verdict, reply.verdict());
  GIVES_NOEXCEPT(bool, reply.ok());
  GIVES_NOEXCEPT(verdict, result_traits<text_reply>::classify(reply));
  GIVES(verdict, grpc_verdict(reply.status, some<const grpc::ClientContext&>()));
  GIVES(grpc::ChannelArguments, grpc_channel_arguments());
  GIVES(grpc::ChannelArguments, grpc_channel_arguments(1s));
  COMPILES(grpc_incoming(some<const grpc::ServerContextBase&>()));
  GIVES(call_options, some<const grpc_incoming&>().options());
}

inline void names(const pipeline<retry>& policies, asio::awaitable<int> (*start)(),
                  const call_options& options) {
  GIVES(asio::awaitable<outcome<int>>, async_try_call(policies, start, asio::use_awaitable));
  GIVES(asio::awaitable<outcome<int>>, async_try_call(policies, start, options, asio::use_awaitable));
  GIVES(asio::awaitable<outcome<int>>, async_try_call(policies, start, {.key = ""}, asio::use_awaitable));
  GIVES(asio::awaitable<int>, async_call(policies, start, asio::use_awaitable));
  GIVES(asio::awaitable<int>, async_call(policies, start, options, asio::use_awaitable));
  GIVES(asio::awaitable<int>, async_call(policies, start, {.key = ""}, asio::use_awaitable));
}

template <class... Types>
constexpr bool are_formatted = (std::default_initializable<fmt::formatter<Types>> && ...);

static_assert(are_formatted<circuit_state, circuit_transition, errc, event, event_kind, priority, rejection,
                            stop_reason, verdict, verdict_kind, outcome<int>, outcome<void>>);
COMPILES(pipeline_builder("name").on_event(log_to(stderr)));
COMPILES(pipeline_builder("name").on_event(log_to(some<void (*)(std::string_view)>())));

GIVES(configuration, parse_json_config(std::string_view()));
GIVES(configuration, parse_json_config("text"));
GIVES(configuration, read_json_config(std::filesystem::path()));
GIVES(configuration, read_json_config("file"));

static_assert(std::derived_from<prometheus_collector, prometheus::Collectable>);
static_assert(std::constructible_from<prometheus_collector, const metrics&>);
GIVES(std::vector<prometheus::MetricFamily>, some<const prometheus_collector&>().Collect());

using header_list = std::vector<std::pair<std::string, std::string>>;

FIELDS(curl_options, FIELD(max_body_bytes, std::size_t{16} << 20U, std::size_t), FIELD(max_idle, 16, int),
       FIELD(key_header, "Idempotency-Key", std::string), FIELD(quote_key, false, bool),
       FIELD(configure, unset, std::function<void(CURL*)>))

FIELDS(curl_request, FIELD(method, "GET", std::string), FIELD(url, unset, std::string),
       FIELD(headers, unset, header_list), FIELD(body, unset, std::string),
       FIELD(idempotent, unset, std::optional<bool>), FIELD(configure, unset, std::function<void(CURL*)>))

FIELDS(curl_reply, FIELD(status, 0, int), FIELD(headers, unset, header_list), FIELD(body, unset, std::string),
       FIELD(error, CURLE_OK, CURLcode), FIELD(error_text, unset, std::string), FIELD(sent, false, bool),
       FIELD(repeats_key, false, bool))

FIELDS(grpc_options, FIELD(configure, unset, std::function<void(grpc::ClientContext&)>),
       FIELD(inspect, unset, std::function<void(const grpc::ClientContext&, const grpc::Status&)>))

FIELDS(text_reply, FIELD(status, nested, grpc::Status), FIELD(message, unset, std::string),
       FIELD(pushback, 0s, duration))

TEST(fields_of, a_grpc_replys_status) {
  EXPECT_TRUE(text_reply().status.ok());
}

}  // namespace release_1_0
