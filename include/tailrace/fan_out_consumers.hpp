#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/aws_options.hpp"
#include "tailrace/error.hpp"
#include "tailrace/log.hpp"
#include "tailrace/position.hpp"

namespace tailrace {

/// Who registered a fan-out consumer. A reader without an application registers a temporary one, whose name says which
/// process that was.
enum class Registrant {
  application,  ///< The consumer is not a temporary one.
  alive,        ///< A reader that is running on this machine.
  dead,         ///< A reader that ran on this machine, and ended without removing it.
  unknown,  ///< A reader on another machine or in another container, or of release 0.1.0, whose names are only random.
};

/// A consumer that is registered with a stream for enhanced fan-out. AWS bills for it whether or not it is used.
struct FanOutConsumer {
  std::string name;
  std::string arn;
  std::string status;  ///< `CREATING`, `ACTIVE` or `DELETING`.
  Timestamp created{};
  Registrant registrant = Registrant::application;

  /// Whether `FanOutConsumers::remove_leftovers` would remove it, or test it first.
  bool may_be_leftover() const {
    return status != "DELETING" && (registrant == Registrant::dead || registrant == Registrant::unknown);
  }
};

/// One line, as `tailrace consumers list --json` prints it.
std::string to_json(const FanOutConsumer& consumer);

/// Lists and removes the fan-out consumers of one stream. See docs/fan-out.md.
///
/// Use it from one thread at a time. Every call blocks, and failures throw `Error`.
class FanOutConsumers {
 public:
  /// `stream` is a name or an ARN.
  explicit FanOutConsumers(const std::string& stream, const AwsOptions& aws = {});
  FanOutConsumers(FanOutConsumers&&) noexcept;
  FanOutConsumers& operator=(FanOutConsumers&&) noexcept;
  ~FanOutConsumers();

  /// Only the name, even if the constructor was given an ARN.
  const std::string& stream_name() const;

  std::vector<FanOutConsumer> list();
  std::optional<FanOutConsumer> find(const std::string& name);
  /// Stop the workers that read as this consumer first. Their checkpoints stay. One that is gone counts as removed.
  void remove(const std::string& name);

  /// Removes the temporary consumers that crashed readers have left, and returns how many. One whose registrant is
  /// `unknown` is first tested for a reader, which takes a minute or two. Each removal is logged, on the calling thread
  /// and by default to stderr. A consumer that cannot be tested or removed is left, with a warning.
  size_t remove_leftovers(const LogCallback& log = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
