// KCL's MultiLangDaemon, as `tailrace multilang` runs it. docs/multilang.md describes the file and the children.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/consumer.hpp"

namespace tailrace::multilang {

struct Config;

/// What a daemon's properties file says. It never changes, and copies are cheap.
class Properties {
 public:
  /// Keys and values that outrank the file's and the environment's, as `--set` gives them.
  using Overrides = std::vector<std::pair<std::string, std::string>>;

  /// As Java does, looks for the file in the folders of `class_path` first. Throws `Errc::invalid_argument` if it
  /// cannot be read, or for a malformed value, naming its line.
  explicit Properties(const std::string& file, const Overrides& overrides = {}, const std::string& class_path = {});

  /// Every setting that has an effect, with the daemon's default where the file has none.
  const SettingValues& settings() const;

 private:
  friend class Daemon;

  std::shared_ptr<const Config> config_;
};

struct DaemonOptions {
  /// Its region, profile and endpoints outrank the file's. Its credentials are those of `DefaultCredentialsProvider`,
  /// so they are not used for a service for which the file names another provider.
  AwsOptions aws{};
  /// What stood before the main class on a Java command line. Only `-Daws.*` for keys, region and profile count.
  std::vector<std::string> jvm_options{};
  /// By default, lines go to stderr, as `logFormat` says.
  LogCallback log{};
};

/// A consumer's handler that gives each shard to a child process. Only the children checkpoint. What else they write
/// goes to this process's stdout and stderr.
///
///     const Daemon daemon(Properties("app.properties"));
///     Consumer(daemon.consumer_options()).run(daemon);
///
/// A run throws `Errc::invalid_argument` before it takes any lease if the program is not there, or unless the process
/// ignores SIGPIPE and does not ignore SIGCHLD. The process must not wait for children that it did not start, as
/// `wait` does, and `Consumer::run` collects every child of the thread that calls it. A child's exit is noticed at once
/// if every thread blocks SIGCHLD, which the run then takes, and otherwise within 250 ms.
///
/// Each child takes five descriptors, and is killed if this process dies. A stop can take 16 s beyond its grace.
class Daemon : public BuiltInHandler {
 public:
  /// Completes the file from the environment, and logs each key or option that has no effect. Contacts nothing.
  explicit Daemon(const Properties& properties, const DaemonOptions& options = {});

  /// You may change all of them but `aws`. The file can give each service its own region and credentials, so a
  /// consumer that runs a Daemon always reaches AWS as the Daemon says.
  ConsumerOptions consumer_options() const;
  /// The effective settings as a properties file, with secrets hidden.
  std::string describe() const;
};

}  // namespace tailrace::multilang
