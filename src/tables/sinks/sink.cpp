// The public sinks. Each call is passed to the sink's thread.
#include "tailrace/sink.hpp"

#include "base/environment.hpp"
#include "tables/sinks/dynamodb/destination.hpp"
#include "tables/sinks/keyspaces/destination.hpp"
#include "tables/sinks/sink_thread.hpp"

namespace tailrace {
namespace {

using detail::SinkThread;

class SinkProcessor final : public Processor {
 public:
  explicit SinkProcessor(SinkThread& thread) : thread_(thread), session_(thread.open_session()) {}

  void process(const Batch& batch) override {
    thread_.call([&] { return session_->writer.process(batch); });
  }
  void lease_lost() override {
    thread_.call([this] { return session_->writer.lease_lost(); });
  }

 private:
  SinkThread& thread_;
  std::shared_ptr<SinkThread::Session> session_;
};

std::shared_ptr<SinkThread> start_dynamodb(const DynamoDbSinkOptions& options) {
  const aws::Access access = aws::resolve_access(options.store.aws);
  return std::make_shared<SinkThread>(access.ca_bundle,
                                      [&](EventLoop& loop) { return sinks::dynamodb_pipeline(loop, access, options); });
}

}  // namespace

Sink::Sink(std::shared_ptr<SinkThread> thread) : BuiltInHandler(std::move(thread)) {}

SinkThread& Sink::thread() const { return dynamic_cast<SinkThread&>(provider()); }

std::unique_ptr<Processor> Sink::operator()() const { return std::make_unique<SinkProcessor>(thread()); }

void Sink::write(const Batch& batch) const {
  thread().call([&] { return thread().pipeline().write(sinks::group_of(batch)); });
}

std::future<void> Sink::submit(const ShardInfo& shard, std::span<const Record> records) const {
  std::promise<void> promise;
  std::future<void> future = promise.get_future();
  thread().call([&] { return thread().submissions().submit(shard, records, std::move(promise)); });
  return future;
}

SinkStats Sink::stats() const {
  return thread().call([this]() -> Task<SinkStats> { co_return thread().pipeline().stats(); });
}

std::vector<Metric> Sink::metrics() const {
  return thread().call([this]() -> Task<std::vector<Metric>> { co_return thread().pipeline().metrics(); });
}

DynamoDbSink::DynamoDbSink(const DynamoDbSinkOptions& options) : Sink(start_dynamodb(options)) {}

ItemStoreUsage DynamoDbSink::usage() const {
  return thread().call([this]() -> Task<ItemStoreUsage> { co_return sinks::dynamodb_usage(thread().pipeline()); });
}

KeyspacesSink::KeyspacesSink(const KeyspacesSinkOptions& options)
    : Sink(std::make_shared<SinkThread>(environment_variable("AWS_CA_BUNDLE").value_or(""),
                                        [&](EventLoop& loop) { return sinks::keyspaces_pipeline(loop, options); })) {}

}  // namespace tailrace
