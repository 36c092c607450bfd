// The service itself: all that a service's author writes. The other files stage its bad day.
#pragma once

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <prometheus/exposer.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <seawall/adapters/curl.hpp>
#include <seawall/adapters/grpc.hpp>
#include <seawall/adapters/json.hpp>
#include <seawall/adapters/prometheus.hpp>

#include "quotes.grpc.pb.h"

namespace service {

/// Thread-safe.
class storefront {
 public:
  using quote_reply = seawall::grpc_reply<market::QuoteReply>;
  using warning_listener = std::function<void(const seawall::config_warning&)>;

  /// The addresses are "host:port". `on_warning` hears of each setting in the file that loads and looks
  /// wrong.
  storefront(std::filesystem::path config, const std::string& catalog_address,
             const std::string& quotes_address, warning_listener on_warning)
      : config_(std::move(config)),
        pipelines_(seawall::read_json_config(config_),
                   {.metrics = metrics_, .on_warning = std::move(on_warning)}),
        products_url_("http://" + catalog_address + "/products/"),
        stub_(connect(quotes_address)) {
    exposer_.RegisterCollectable(collector_);
  }

  [[nodiscard]] seawall::outcome<seawall::curl_reply> product(const std::string& symbol) const {
    return web_.try_call(catalog_, {.url = products_url_ + symbol});
  }

  [[nodiscard]] seawall::outcome<quote_reply> price(const std::string& symbol) const {
    market::QuoteRequest request;
    request.set_symbol(symbol);
    return quotes_.try_call(seawall::grpc_call(stub_, &market::Quotes::Stub::Get, std::move(request)));
  }

  /// Throws `seawall::config_error` for a bad file, which changes nothing.
  void reload() const { pipelines_.reload(seawall::read_json_config(config_)); }

  [[nodiscard]] const seawall::registry& pipelines() const { return pipelines_; }
  [[nodiscard]] int metrics_port() const { return exposer_.GetListeningPorts().front(); }

 private:
  // Both dependencies are on this machine, so neither client uses a proxy that the environment names.
  static void go_direct(CURL* handle) { curl_easy_setopt(handle, CURLOPT_PROXY, ""); }

  static std::shared_ptr<market::Quotes::Stub> connect(const std::string& address) {
    grpc::ChannelArguments arguments = seawall::grpc_channel_arguments(std::chrono::milliseconds(500));
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return market::Quotes::NewStub(
        grpc::CreateCustomChannel("ipv4:" + address, grpc::InsecureChannelCredentials(), arguments));
  }

  const std::filesystem::path config_;
  const seawall::metrics metrics_;
  const seawall::registry pipelines_;

  // The file has the policies. What is code, such as a fallback, comes from a builder with the same name.
  const seawall::any_pipeline<seawall::curl_reply> catalog_ =
      pipelines_.get(seawall::pipeline_builder("catalog").fallback(seawall::curl_reply{.body = "A product"}));
  const seawall::any_pipeline<quote_reply> quotes_ =
      pipelines_.get(seawall::pipeline_builder("quotes").fallback(quote_reply{}));

  const std::string products_url_;
  const seawall::curl_client web_{{.configure = go_direct}};
  const std::shared_ptr<market::Quotes::Stub> stub_;

  const std::shared_ptr<seawall::prometheus_collector> collector_ =
      std::make_shared<seawall::prometheus_collector>(metrics_);
  prometheus::Exposer exposer_{"127.0.0.1:0"};
};

}  // namespace service
