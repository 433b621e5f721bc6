#include "simulation/world/network.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tailrace::simulation {
namespace {

using enum HttpResponse::Outcome;

constexpr Duration signature_life = 5min;
constexpr Duration time_per_byte = 4ns;
constexpr Duration stream_interval = 200ms;
constexpr size_t largest_piece = size_t{16} << 10;

HttpResponse error_reply(int status, std::string_view service, const Refusal& refusal) {
  JsonWriter body;
  body.begin_object()
      .member("__type", (service.starts_with("DynamoDB") ? "com.amazonaws.dynamodb.v20120810#" : "") + refusal.type)
      .member("message", refusal.message);
  if (!refusal.detail_name.empty()) body.key(refusal.detail_name).raw(refusal.detail);
  return {.status = status, .body = body.end_object().take()};
}

HttpResponse internal_error(std::string_view service) {
  const char* type = service.starts_with("DynamoDB") ? "InternalServerError" : "InternalFailureException";
  return error_reply(500, service, Refusal(type, "Internal server error"));
}

const char* throttling_type(const Call& call) {
  if (call.service == "DynamoDBStreams") return "LimitExceededException";
  const bool control_plane = call.operation.starts_with("Describe") || call.operation.starts_with("List") ||
                             call.operation.starts_with("Create") || call.operation == "UpdateTable";
  if (!control_plane) return "ProvisionedThroughputExceededException";
  return call.service == "Kinesis" ? "LimitExceededException" : "ThrottlingException";
}

}  // namespace

struct Network::Exchange {
  Call call() const {
    const std::string_view whole = target;
    return {caller, whole.substr(0, whole.find('_')), whole.substr(whole.find('.') + 1), request, in_cbor};
  }

  std::string caller;
  const World::Gate* gate;
  HttpRequest request;
  /// Empty once the sender has withdrawn the request or been answered.
  HttpCallback callback;
  Duration deadline;
  std::string target;
  bool in_cbor = false;
  Fault fault = Fault::none;
  bool streamed = request.sink != nullptr;
  BodySource source{};
  std::string unsent{};
};

size_t Network::sent(std::string_view operation) const {
  const auto found = sent_.find(operation);
  return found == sent_.end() ? 0 : found->second;
}

Duration Network::latency(const Exchange& exchange) {
  const Duration extra = exchange.fault == Fault::delayed ? exchange.request.timeout / 2 : Duration::zero();
  return random_.between(least_latency, most_latency + extra);
}

CancelHandle Network::send(std::string caller, const World::Gate& gate, HttpRequest request, HttpCallback callback) {
  const Duration timeout = request.timeout;
  const auto exchange = std::make_shared<Exchange>(std::move(caller), &gate, std::move(request), std::move(callback),
                                                   world_.now() + timeout);
  for (const auto& [name, value] : exchange->request.headers) {
    if (to_lower(name) == "x-amz-target") exchange->target = value;
    if (to_lower(name) == "content-type") exchange->in_cbor = value == "application/x-amz-cbor-1.1";
  }
  if (exchange->in_cbor) exchange->request.body = request_from_cbor(exchange->request.body);
  const Call call = exchange->call();
  ++sent_[std::string(call.operation)];
  if (choose_fault) exchange->fault = choose_fault(call);

  Duration journey = latency(*exchange);
  if (exchange->fault == Fault::unreachable || (!services_.contains(call.service) && !other_hosts)) {
    deliver(exchange, journey, {.outcome = not_sent, .failure = "Could not connect to server"});
  } else if (exchange->fault == Fault::request_lost) {
    time_out(exchange);
  } else {
    if (exchange->fault == Fault::lands_late) journey = timeout + random_.between(1ms, latest_landing);
    if (journey >= timeout) time_out(exchange);
    world_.after(journey, [this, exchange] { arrive(exchange); });
  }
  return CancelHandle([exchange] {
    exchange->callback = nullptr;
    exchange->request.admit = nullptr;
  });
}

void Network::arrive(const Shared& exchange) {
  HttpResponse response = answer(*exchange);
  response.server_time = std::chrono::floor<std::chrono::seconds>(world_.wall_time());
  const std::hash<std::string> hash;
  fingerprint_ = Random(fingerprint_ ^ hash(exchange->request.body) ^ (hash(response.body) << 1) ^
                        static_cast<uint64_t>(world_.now().count()))
                     .next();
  if (on_reply) on_reply(exchange->call(), response);
  if (!exchange->callback || world_.now() >= exchange->deadline) return;
  if (response.body.starts_with('{')) response.body = encoder_for(*exchange)(std::move(response.body));

  const Duration journey = latency(*exchange);
  if (exchange->fault == Fault::reply_lost) {
    if (random_.chance(0.5)) return time_out(exchange);
    return deliver(exchange, journey, {.outcome = interrupted, .failure = "Connection reset by peer"});
  }
  if (response.status == 200 && exchange->streamed) return stream(exchange, response);
  if (response.status != 200 || !exchange->request.admit || world_.now() + journey >= exchange->deadline) {
    return deliver(exchange, journey, std::move(response));
  }
  // The headers announce the size, and the body follows them.
  auto announce = [this, exchange, reply = std::move(response)]() mutable {
    if (!exchange->callback) return;
    const size_t bytes = reply.body.size();
    if (exchange->request.admit(bytes)) return deliver(exchange, time_per_byte * bytes, std::move(reply));
    deliver(exchange, {}, {.outcome = not_admitted, .failure = "The reply was not admitted", .refused_bytes = bytes});
  };
  world_.after(journey, std::move(announce), exchange->gate);
}

void Network::stream(const Shared& exchange, const HttpResponse& head) {
  auto flow = [this, exchange, head] {
    if (!exchange->callback) return;
    if (world_.now() >= exchange->deadline) return time_out(exchange);
    std::string& unsent = exchange->unsent;
    if (unsent.empty()) {
      std::optional<std::string> more = exchange->source();
      if (!more) return deliver(exchange, {}, head);
      unsent = std::move(*more);
    }
    if (!unsent.empty() && exchange->request.sink->has_room()) {
      // Frames are not aligned with what the transport delivers.
      const size_t bytes =
          std::min(unsent.size(), random_.between(size_t{1}, random_.chance(0.2) ? 20 : largest_piece));
      if (random_.chance(stream_fault_chance)) {
        if (random_.chance(0.3)) return time_out(exchange);
        if (random_.chance(0.5)) return deliver(exchange, {}, {.outcome = interrupted, .failure = "Stream reset"});
        unsent[random_.below(bytes)] ^= 1;
      }
      exchange->request.sink->take(std::string_view(unsent).substr(0, bytes));
      unsent.erase(0, bytes);
    }
    stream(exchange, head);
  };
  const bool flowing = !exchange->unsent.empty() && exchange->request.sink->has_room();
  world_.after(flowing ? least_latency : stream_interval, std::move(flow), exchange->gate);
}

void Network::check_access(const Exchange& exchange) const {
  const std::optional<Signing>& signing = exchange.request.signing;
  if (exchange.fault == Fault::expired_credentials || (signing && expired_keys.contains(signing->access_key))) {
    throw Refusal("ExpiredTokenException", "The security token included in the request is expired");
  }
  if (signing && std::chrono::abs(signing->time - world_.wall_time()) > signature_life) {
    throw Refusal("InvalidSignatureException",
                  signing->time < world_.wall_time() ? "Signature expired" : "Signature not yet current");
  }
  if (exchange.fault == Fault::denied) throw Refusal("AccessDeniedException", "Not authorized to perform this action");
  if (exchange.fault == Fault::throttled) throw Refusal(throttling_type(exchange.call()), "Rate exceeded");
}

HttpResponse Network::answer(Exchange& exchange) {
  const Call call = exchange.call();
  if (exchange.fault == Fault::server_error) return internal_error(call.service);
  if (exchange.fault == Fault::forbidden_page) return {.status = 403, .body = "<html><body>Blocked</body></html>"};
  if (exchange.fault == Fault::error_page || (exchange.fault == Fault::welcome_page && !exchange.streamed))
    return {.status = exchange.fault == Fault::error_page ? 404 : 200, .body = "<html><body>A proxy</body></html>"};
  const auto service = services_.find(call.service);
  if (service == services_.end()) return other_hosts(exchange.request);

  HttpResponse response{.status = 200};
  try {
    check_access(exchange);
    const JsonDocument request(exchange.request.body);
    if (exchange.streamed) {
      exchange.source = service->second->open(call.operation, request.root(), encoder_for(exchange));
    } else {
      response.body = service->second->call(call.operation, request.root(), call.caller);
    }
  } catch (const Refusal& refusal) {
    response = error_reply(400, call.service, refusal);
  } catch (const Error& malformed) {
    response = error_reply(400, call.service, Refusal("SerializationException", malformed.cause()));
  }
  return exchange.fault == Fault::applied_then_error ? internal_error(call.service) : std::move(response);
}

Encode Network::encoder_for(const Exchange& exchange) const {
  if (!exchange.in_cbor) return [](std::string json) { return json; };
  return [this](const std::string& json) { return reply_to_cbor(json, cbor_style); };
}

void Network::deliver(const Shared& exchange, Duration delay, HttpResponse response) {
  if (response.outcome == answered && world_.now() + delay >= exchange->deadline) return time_out(exchange);
  response.body.reserve(response.body.size() + HttpResponse::body_padding);
  auto hand_over = [exchange, reply = std::move(response)]() mutable {
    exchange->request.admit = nullptr;
    if (exchange->callback) std::exchange(exchange->callback, nullptr)(std::move(reply));
  };
  world_.after(delay, std::move(hand_over), exchange->gate);
}

void Network::time_out(const Shared& exchange) {
  deliver(exchange, std::max(exchange->deadline - world_.now(), Duration{}),
          {.outcome = interrupted, .failure = "Operation timed out"});
}

}  // namespace tailrace::simulation
