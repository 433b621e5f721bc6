#pragma once

#include <functional>

#include "simulation/fleet/fleet.hpp"
#include "simulation/temporary_folder.hpp"

namespace tailrace::simulation {

/// Someone on call, who runs the production code of `checkpoints skip`, `checkpoints reset`, `pause` and `resume` on a
/// live fleet. Each command is a process of its own, which faults can strike, and is run again until it succeeds.
class Operator {
 public:
  /// The commands that have succeeded, and had something to do.
  struct Counts {
    size_t skips = 0;
    size_t pauses = 0;
    size_t resets = 0;
  };

  Operator(Fleet& fleet, Random random);
  ~Operator() { shell_.crash(); }

  /// From now on it only finishes what it has begun, and skips the records that shards are held up by.
  void wind_down() { is_winding_down_ = true; }
  /// Throws a Violation unless its orders are over within the time. `keep_staffed` is called now and then.
  void expect_to_finish_within(Duration limit, const std::function<void()>& keep_staffed);

  /// The command that is running, if any.
  Process* command() const { return running_; }
  const Counts& counts() const { return counts_; }

 private:
  struct Session;
  using Command = std::function<Task<>(Session&)>;

  HttpResponse serve_bucket(const HttpRequest& request);
  Task<Result<>> run_once(std::string words, Command command);
  Task<Result<>> run_until_it_succeeds(std::string words, Command command);
  Task<> stay_on_call();
  Task<> skip(size_t shard, Position through);
  Task<> skip_failing_records();
  Task<> skip_ahead();
  Task<> pause_for_a_while();
  Task<> resume();
  Task<> reset();

  Fleet& fleet_;
  Random random_;
  TemporaryFolder backups_;
  Counts counts_;
  bool is_winding_down_ = false;
  bool is_giving_orders_ = false;

  std::string last_failure_;
  Process* running_ = nullptr;
  Process shell_;
};

}  // namespace tailrace::simulation
