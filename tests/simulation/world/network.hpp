#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "simulation/world/cbor.hpp"
#include "simulation/world/service.hpp"
#include "simulation/world/sockets.hpp"
#include "simulation/world/world.hpp"

namespace tailrace::simulation {

/// What befalls one request.
enum class Fault {
  none,
  delayed,              ///< The request and its reply each take up to half the timeout longer.
  unreachable,          ///< No connection is made.
  request_lost,         ///< It is never applied, and times out.
  reply_lost,           ///< It is applied, and then times out or has its connection reset.
  lands_late,           ///< It times out, and is applied up to `Network::latest_landing` after that.
  throttled,            ///< It is not applied.
  server_error,         ///< It is not applied, and gets a 500.
  applied_then_error,   ///< It is applied, yet gets a 500.
  expired_credentials,  ///< It is not applied.
  denied,               ///< It is not applied, for want of a permission.
  error_page,           ///< It is not applied, and gets a proxy's web page with status 404.
  forbidden_page,       ///< The same with status 403.
  welcome_page,         ///< The same with status 200.
};

/// A request on its way.
struct Call {
  std::string_view caller;
  /// `DynamoDB` or `Kinesis`; empty, like the operation, if the request has no X-Amz-Target.
  std::string_view service;
  std::string_view operation;
  /// Its body is JSON, as is that of the reply that `on_reply` sees, even if both travel in CBOR.
  const HttpRequest& request;
  bool in_cbor = false;
};

/// Carries requests from processes to services.
class Network {
 public:
  // The sockets fork a copy of the generator, which leaves the requests their numbers.
  explicit Network(World& world)
      : world_(world), random_(world.random().fork()), sockets_(world, Random(random_).fork()) {}

  /// Requests whose X-Amz-Target begins with `name` and an underscore go to `service`.
  void mount(std::string name, Service& service) { services_[std::move(name)] = &service; }
  CancelHandle send(std::string caller, const World::Gate& gate, HttpRequest request, HttpCallback callback);
  /// The faults and latencies here are for HTTP only. Byte streams have their own.
  Sockets& sockets() { return sockets_; }

  /// How many requests of this operation have been sent.
  size_t sent(std::string_view operation) const;
  /// A hash of every exchange so far and its time. Two runs that differ at all differ in this.
  uint64_t fingerprint() const { return fingerprint_; }

  /// Asked as each request is sent. It must not destroy the sender, but may arrange that with `World::after`.
  std::function<Fault(const Call&)> choose_fault;
  /// Told of each reply as the service makes it.
  std::function<void(const Call&, const HttpResponse&)> on_reply;
  /// Answers requests that are for no mounted service. Without it they find nobody listening.
  std::function<HttpResponse(const HttpRequest&)> other_hosts;
  /// Requests signed with these access keys are refused.
  std::set<std::string> expired_keys;

  CborStyle cbor_style;

  /// For each piece of a streamed reply, the chance of a reset, a flipped bit, or silence from then on.
  double stream_fault_chance = 0;

  /// One way.
  Duration least_latency = 1ms;
  Duration most_latency = 5ms;
  Duration latest_landing = 30s;

 private:
  struct Exchange;
  using Shared = std::shared_ptr<Exchange>;

  Duration latency(const Exchange& exchange);
  void arrive(const Shared& exchange);
  HttpResponse answer(Exchange& exchange);
  Encode encoder_for(const Exchange& exchange) const;
  void stream(const Shared& exchange, const HttpResponse& head);
  void check_access(const Exchange& exchange) const;
  void deliver(const Shared& exchange, Duration delay, HttpResponse response);
  void time_out(const Shared& exchange);

  World& world_;
  Random random_;
  Sockets sockets_;
  std::map<std::string, Service*, std::less<>> services_;
  std::map<std::string, size_t, std::less<>> sent_;
  uint64_t fingerprint_ = 0;
};

}  // namespace tailrace::simulation
