#include "aws/cql/connection.hpp"

#include <limits>

namespace tailrace::cql {

Connection::Connection(Runtime& runtime, std::unique_ptr<Socket> socket)
    : runtime_(runtime),
      socket_(std::move(socket)),
      last_sent_(runtime.now()),
      outbox_filled_(runtime),
      tasks_(runtime, [this](const std::exception_ptr& thrown) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          fail(error);
        } catch (const std::exception& error) {
          fail(Error(Errc::unavailable, error.what()));
        }
      }) {
  tasks_.spawn(read_replies());
  tasks_.spawn(write_requests());
  tasks_.spawn(send_heartbeats());
}

Task<std::optional<Failure>> Connection::start(const Authentication& authentication) {
  Reply reply = co_await send(Request::startup());
  if (std::holds_alternative<Authenticate>(reply))
    reply = co_await send(Request::auth_response(authentication.first_token));
  if (const auto* challenge = std::get_if<Challenge>(&reply); challenge != nullptr && authentication.answer) {
    const std::string answer = co_await authentication.answer(challenge->token);
    reply = co_await send(Request::auth_response(answer));
  }
  if (const auto* refusal = std::get_if<Failure>(&reply)) co_return *refusal;
  if (!std::holds_alternative<Done>(reply)) malformed("a way to sign in that is neither a password nor SigV4");
  co_return std::nullopt;
}

Task<Reply> Connection::send(Request request) {
  if (failure_) throw Error(*failure_);
  if (free_streams_.empty()) {
    if (exchanges_.size() > std::numeric_limits<int16_t>::max())
      throw Error(Errc::unavailable, "a connection has too many requests in flight");
    free_streams_.push_back(static_cast<int16_t>(exchanges_.size()));
    exchanges_.emplace_back();
  }
  const int16_t stream = free_streams_.back();
  free_streams_.pop_back();
  const auto exchange = std::make_shared<Exchange>(runtime_);
  exchanges_[static_cast<size_t>(stream)] = exchange;
  std::exchange(request, {}).append_frame(outbox_, stream);
  outbox_filled_.notify();
  last_sent_ = runtime_.now();

  co_await exchange->answered.wait(last_sent_ + reply_timeout);
  if (exchange->reply) co_return std::move(*exchange->reply);
  fail(Error(Errc::unavailable, "no reply came within 15 s"));
  throw Error(*failure_);
}

size_t Connection::load(Instant now) {
  while (!answered_.empty() && answered_.front() + 1s <= now) answered_.pop_front();
  return exchanges_.size() - free_streams_.size() + answered_.size();
}

Task<> Connection::read_replies() {
  for (FrameReader reader;;) {
    reader.add(co_await socket_->read());
    while (std::optional<Frame> frame = reader.next()) deliver(std::move(*frame));
  }
}

void Connection::deliver(Frame frame) {
  if (frame.stream < 0) return;
  const auto stream = static_cast<size_t>(frame.stream);
  if (stream >= exchanges_.size() || !exchanges_[stream]) malformed("no request");
  const std::shared_ptr<Exchange> exchange = std::exchange(exchanges_[stream], nullptr);
  free_streams_.push_back(frame.stream);
  load(runtime_.now());  // Forgets old replies, in case nobody else asks.
  answered_.push_back(runtime_.now());
  exchange->reply = std::move(frame.reply);
  exchange->answered.notify();
}

Task<> Connection::write_requests() {
  for (;;) {
    co_await outbox_filled_.until([this] { return !outbox_.empty(); });
    if (failure_) co_return;
    co_await socket_->write(std::exchange(outbox_, {}));
  }
}

Task<> Connection::send_heartbeats() {
  for (;;) {
    co_await runtime_.sleep(last_sent_ + heartbeat_interval - runtime_.now());
    if (runtime_.now() >= last_sent_ + heartbeat_interval) co_await send(Request::options());
  }
}

void Connection::fail(const Error& error) {
  if (failure_) return;
  failure_ = error;
  for (const std::shared_ptr<Exchange>& exchange : exchanges_) {
    if (exchange) exchange->answered.notify();
  }
}

}  // namespace tailrace::cql
