// Calls into each library that a service's adapters bring with them. It uses no network.

#include <cstdio>
#include <seawall/adapters/curl.hpp>
#include <seawall/adapters/grpc.hpp>

int main() {
  const auto policies = seawall::pipeline_builder("consumer").build();
  const seawall::verdict no_url = seawall::curl_client().call(policies, {}).verdict;
  const seawall::verdict down = seawall::grpc_verdict({grpc::UNAVAILABLE, ""}, grpc::ClientContext());
  std::printf("curl: %s, gRPC: %s\n", to_string(no_url.kind()).data(), to_string(down.kind()).data());
}
