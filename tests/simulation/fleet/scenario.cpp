#include "simulation/fleet/scenario.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "simulation/fleet/fleet.hpp"

namespace tailrace::simulation {
namespace {

/// The words of one command, taken in turn.
class Words {
 public:
  explicit Words(std::string_view line) : words_(split(trim(line), ' ')) {}

  bool done() const { return next_ == words_.size(); }
  bool skip(std::string_view word) {
    const bool found = !done() && words_[next_] == word;
    if (found) ++next_;
    return found;
  }
  std::string text() {
    if (done()) throw std::invalid_argument("a word is missing");
    return std::string(words_[next_++]);
  }
  size_t number() { return std::stoul(text()); }
  Duration seconds() { return std::chrono::round<Duration>(std::chrono::duration<double>(std::stod(text()))); }
  template <class Value>
  Value one_of(const std::map<std::string, Value>& choices) {
    const std::string word = text();
    if (!choices.contains(word)) throw std::invalid_argument(fmt::format("'{}' means nothing here", word));
    return choices.at(word);
  }

 private:
  std::vector<std::string_view> words_;
  size_t next_ = 0;
};

Member& member(Fleet& fleet, Words& words) {
  Member* found = fleet.find(words.text());
  if (found == nullptr) throw std::invalid_argument("that worker is not running");
  return *found;
}

void add_trouble(Fleet& fleet, Words& words) {
  Trouble& trouble = fleet.troubles.emplace_back();
  trouble.fault = words.one_of<Fault>({{"unreachable", Fault::unreachable},
                                       {"request-lost", Fault::request_lost},
                                       {"reply-lost", Fault::reply_lost},
                                       {"lands-late", Fault::lands_late},
                                       {"throttled", Fault::throttled}});
  trouble.worker = words.text();
  if (!words.done()) trouble.matching = words.text();
  if (!words.done()) trouble.times = words.number();
}

using Command = void (*)(Fleet&, Words&);

const std::map<std::string, Command>& commands() {
  static const std::map<std::string, Command> all = {
      {"set",
       [](Fleet& fleet, Words& words) {
         const std::string name = words.text();
         fleet.settings.set(name, words.text());
       }},
      {"from-latest", [](Fleet& fleet, Words&) { fleet.start_position = Start::latest(); }},
      {"start", [](Fleet& fleet, Words& words) { fleet.start(words.text()); }},
      {"stop", [](Fleet& fleet, Words& words) { member(fleet, words).request_stop(); }},
      {"crash", [](Fleet& fleet, Words& words) { fleet.crash(auto(member(fleet, words).process.name())); }},
      {"pause",
       [](Fleet& fleet, Words& words) {
         Member& paused = member(fleet, words);
         paused.process.pause(words.seconds());
       }},
      {"pause-reading",
       [](Fleet& fleet, Words& words) {
         Member& paused = member(fleet, words);
         const Duration length = words.seconds();
         paused.pause_reading(words.done() ? std::nullopt : std::optional(words.number()), length);
       }},
      {"block",
       [](Fleet& fleet, Words& words) { (words.done() ? fleet.habits.blocked : member(fleet, words).blocked) = true; }},
      {"fault", add_trouble},
      {"heal",
       [](Fleet& fleet, Words&) {
         fleet.troubles.clear();
         fleet.habits = {};
         for (const std::string& id : fleet.running()) fleet.find(id)->blocked = false;
       }},
      {"produce",
       [](Fleet& fleet, Words& words) {
         if (words.done()) fleet.produce_everywhere();
         while (!words.done()) fleet.ledger.produce(words.number(), 1, 0);
       }},
      {"split", [](Fleet& fleet, Words& words) { fleet.stream.split(words.number(), fleet.cloud.world.wall_time()); }},
      {"merge",
       [](Fleet& fleet, Words& words) {
         const size_t first = words.number();
         fleet.stream.merge(first, words.number(), fleet.cloud.world.wall_time());
       }},
      {"delete-lease", [](Fleet& fleet, Words& words) { fleet.delete_lease(words.number()); }},
      {"wait", [](Fleet& fleet, Words& words) { fleet.run_for(words.seconds()); }},
      {"settle", [](Fleet& fleet, Words& words) { fleet.expect_rest_within(words.seconds()); }},
  };
  return all;
}

class Stage {
 public:
  std::string perform(Words words) {
    if (!fleet_) {
      if (words.text() != "shards") throw std::invalid_argument("a scenario begins with `shards`");
      fleet_.emplace(1, words.number());
      fleet_->trace = [this](std::string subject, std::string event) {
        events_.emplace(std::move(subject), std::move(event));
      };
      return {};
    }
    const bool quiet = words.skip("quietly");
    words.one_of(commands())(*fleet_, words);
    if (!words.done()) throw std::invalid_argument("there are too many words");
    std::string story;
    for (const auto& [subject, event] : std::exchange(events_, {})) story += fmt::format("{}: {}\n", subject, event);
    return quiet ? "" : story;
  }

 private:
  /// Kept apart by subject, so that the story does not hang on which of two unrelated events came first.
  std::multimap<std::string, std::string> events_;
  std::optional<Fleet> fleet_;
};

}  // namespace

std::string play_scenario(std::string_view scenario) {
  Stage stage;
  std::string played;
  for (const std::string_view line : split(trim(scenario), '\n')) {
    if (line.empty() || line.starts_with('#') || line.starts_with('>')) played.append(line).push_back('\n');
    if (!line.starts_with('>')) continue;
    try {
      played += stage.perform(Words(line.substr(1)));
    } catch (const std::exception& error) {
      throw Violation(fmt::format("at `{}`: {}", line, error.what()));
    }
  }
  return played;
}

}  // namespace tailrace::simulation
