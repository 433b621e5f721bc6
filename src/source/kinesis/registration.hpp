#pragma once

#include "aws/kinesis/stream.hpp"
#include "base/logger.hpp"
#include "base/runtime/semaphore.hpp"
#include "base/runtime/task_group.hpp"
#include "base/settings/settings.hpp"
#include "source/kinesis/leftovers.hpp"

namespace tailrace::kinesis {

/// The fan-out consumer that a worker's shards subscribe as.
class Registration {
 public:
  /// With no application and no consumer given, it is a temporary one of this worker's own.
  /// Throws `Errc::invalid_argument` for an impossible name or ARN.
  Registration(Stream& stream, std::string consumer_arn, const Settings& settings, const Logger& log,
               const std::string& application);

  /// Finds or registers the consumer, and waits until it is active. Only the first call costs anything.
  /// Throws `Errc::conflict` if the stream has no room for another.
  Task<std::string> arn();
  /// For when the consumer turns out to be deregistered. Throws if it was given by its ARN, and so cannot be replaced.
  void report_missing(const std::string& missing_arn);
  Task<> remove_if_temporary();

 private:
  enum class Attempt { registered, no_room };

  Task<std::string> find_or_register();
  Task<Attempt> try_to_register();
  Task<> throw_if_full();
  void begin_clearing_leftovers();
  Task<> clear_leftovers(Evidence enough);

  Stream& stream_;
  const Logger& log_;
  /// Empty if the consumer was given by its ARN.
  std::string name_;
  std::string arn_;
  bool temporary_ = false;
  bool announced_ = false;
  bool was_registered_ = false;
  bool began_clearing_ = false;
  Semaphore looking_;
  TaskGroup clearing_;
};

}  // namespace tailrace::kinesis
