#include "simulation/fleet/operator.hpp"

#include <fmt/format.h>

#include "admin/checkpoints/editor.hpp"
#include "admin/checkpoints/pause.hpp"
#include "admin/checkpoints/skip.hpp"
#include "base/bytes.hpp"
#include "source/catalog/aws_catalog.hpp"
#include "tailrace/text.hpp"

namespace tailrace::simulation {
namespace {

std::vector<std::string> shard_names(std::optional<size_t> shard) {
  return shard ? std::vector{shard_id(*shard)} : std::vector<std::string>();
}

}  // namespace

struct Operator::Session {
  explicit Session(Fleet& fleet) : process(fleet.cloud.process(Ledger::command_name)), settings(fleet.settings) {}
  ~Session() { process.crash(); }

  Process process;
  const Settings& settings;
  aws::Access access{.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }};
  aws::Client dynamodb{process, access, aws::dynamodb};
  std::unique_ptr<source::Catalog> catalog = source::make_aws_catalog(process, {access});
  fleet::Tables tables{dynamodb, Fleet::table_name, settings};
  Logger log{[](LogLevel, std::string_view) {}};
};

Operator::Operator(Fleet& fleet, Random random) : fleet_(fleet), random_(random), shell_(fleet.cloud.process("shell")) {
  fleet.cloud.network.other_hosts = [this](const HttpRequest& request) { return serve_bucket(request); };
  shell_.spawn(stay_on_call());
}

HttpResponse Operator::serve_bucket(const HttpRequest& request) {
  if (request.method == "PUT" && request.body != "{}")
    fleet_.ledger.saved(from_base64(JsonDocument(request.body)["data"].text()).value());
  return {.status = 200, .headers = {{"etag", "\"1\""}}};
}

Task<Result<>> Operator::run_once(std::string words, Command command) {
  fleet_.trace("operator", "runs " + words);
  std::optional<Result<>> outcome;
  Session session(fleet_);
  running_ = &session.process;
  const ScopeGuard on_exit([this] { running_ = nullptr; });
  session.process.spawn(keep_outcome(command(session), outcome));
  while (!outcome && !session.process.crashed()) co_await shell_.sleep(50ms);
  const Result<> result = outcome.value_or(std::unexpected(Error(Errc::unavailable, "it crashed")));
  if (!result) last_failure_ = fmt::format("{}: {}", words, result.error().what());
  fleet_.trace("operator", result ? "is done with " + words : "fails at " + last_failure_);
  if (!result && result.error().code() == Errc::internal) fleet_.ledger.violated(last_failure_);
  co_return result;
}

// A command is refused for good if, say, the lease that it names has been cleaned up meanwhile.
Task<Result<>> Operator::run_until_it_succeeds(std::string words, Command command) {
  for (;;) {
    const Result<> result = co_await run_once(words, command);
    if (result || result.error().code() == Errc::invalid_argument) co_return result;
    co_await shell_.sleep(random_.between(0s, 5s));
  }
}

Task<> Operator::stay_on_call() {
  for (;;) {
    co_await shell_.sleep(random_.between(1s, 10s));
    if (fleet_.ledger.leases_seen() == 0) continue;
    co_await skip_failing_records();
    if (is_winding_down_) continue;
    is_giving_orders_ = true;
    const auto order = random_.pick(std::array{&Operator::skip_ahead, &Operator::pause_for_a_while, &Operator::reset});
    Task<> task = (this->*order)();
    co_await task;
    is_giving_orders_ = false;
  }
}

Task<> Operator::skip(size_t shard, Position through) {
  const Command command = [this, shard, through](Session& session) -> Task<> {
    admin::RecordSkipper skipper(session.tables, *session.catalog, session.settings, session.log);
    source::DeadLetterPlace place(session.process, "s3://skipped", [&session] { return session.access; }, session.log);
    const admin::SkipOptions options{.shard = shard_id(shard), .through = through};
    co_await skipper.plan(options);
    co_await skipper.apply(place);
    counts_.skips += skipper.records().empty() ? 0 : 1;
  };
  co_await run_once(fmt::format("skip of shard {} through {}", shard, format_position(through)), command);
}

Task<> Operator::skip_failing_records() {
  for (size_t shard = 0; shard < fleet_.stream.shards.size(); ++shard) {
    const Attribute* lease = fleet_.cloud.dynamodb.find(Fleet::table_name, shard_id(shard));
    if (lease == nullptr || lease->find("tailraceFailingAt") == nullptr) continue;
    const Position record = parse_position(lease->text_of("tailraceFailingAt"));
    if (fleet_.ledger.is_pending(shard, record)) co_await skip(shard, record);
  }
}

Task<> Operator::skip_ahead() {
  const size_t shard = random_.pick(fleet_.stream.open_shards());
  if (const size_t count = fleet_.ledger.produced(shard); count > 0)
    co_await skip(shard, fleet_.ledger.position_of(shard, count - 1 - random_.below(std::min<size_t>(count, 4))));
}

Task<> Operator::pause_for_a_while() {
  std::optional<size_t> shard;
  if (random_.chance(0.4)) shard = random_.pick(fleet_.stream.open_shards());
  const Command command = [shard](Session& session) -> Task<> {
    const admin::ShardSelection selection{.shards = shard_names(shard)};
    co_await admin::pause_shards(session.tables, *session.catalog, session.settings, session.log, selection);
  };
  if (co_await run_until_it_succeeds(shard ? fmt::format("pause of shard {}", *shard) : "pause", command)) {
    ++counts_.pauses;
    fleet_.ledger.expect_pause(shard);
    co_await shell_.sleep(random_.between(0s, 30s));
    if (random_.chance(0.3)) co_await reset();
    fleet_.ledger.end_pause();
  }
  co_await resume();
}

Task<> Operator::resume() {
  const Command command = [](Session& session) -> Task<> {
    co_await admin::resume_shards(session.tables, *session.catalog, session.settings, session.log, {});
  };
  co_await run_until_it_succeeds("resume", command);
}

Task<> Operator::reset() {
  const World& world = fleet_.cloud.world;
  const auto age =
      std::chrono::floor<std::chrono::milliseconds>(random_.between(0s, random_.pick(std::array{10s, 90s})));
  const WallTime time = world.wall_time() - age;
  // With a time in the shard's own life, the reset concerns only it and its descendants.
  std::optional<size_t> shard = random_.pick(fleet_.stream.open_shards());
  if (random_.chance(0.6) || !fleet_.ledger.was_read_before(*shard, time)) shard.reset();

  const Command command = [this, time, shard](Session& session) -> Task<> {
    admin::CheckpointEditor editor(session.tables, *session.catalog, session.settings, session.log);
    const admin::ResetOptions options{.to = {Start::Kind::time, time}, .shards = shard_names(shard)};
    co_await editor.plan_reset(options);
    // The reset of a fleet that has stopped is not fenced against the workers that the test keeps starting.
    if (!editor.is_live()) throw Error(Errc::invalid_argument, "no worker is running");
    co_await editor.apply(backups_.path());
  };
  fleet_.ledger.expect_reset(time, shard);
  const std::string words = fmt::format("reset of {} to {:.3f}", shard ? shard_id(*shard) : "every shard",
                                        to_seconds(time - World::beginning));
  counts_.resets += co_await run_until_it_succeeds(words, command) ? 1 : 0;
  fleet_.ledger.end_reset();
}

void Operator::expect_to_finish_within(Duration limit, const std::function<void()>& keep_staffed) {
  const Duration deadline = fleet_.cloud.world.now() + limit;
  while (is_giving_orders_) {
    if (fleet_.cloud.world.now() >= deadline)
      throw Violation(fmt::format("the operator is not done after {} s of calm; {}", to_seconds(limit), last_failure_));
    keep_staffed();
    fleet_.run_for(5s);
  }
}

}  // namespace tailrace::simulation
