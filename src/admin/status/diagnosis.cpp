#include "admin/status/diagnosis.hpp"

#include <algorithm>
#include <set>

namespace tailrace::inspection {
namespace {

constexpr double weight_of_one_look = 0.25;

/// What a silent holder's lease says of throughput is old, and its stall needs no other explanation.
bool follows_from_silence(ProblemKind kind) { return kind == ProblemKind::stalled || kind == ProblemKind::hot_shard; }

}  // namespace

std::vector<Problem> Diagnosis::update(const std::vector<Symptom>& symptoms, Instant began, Instant ended) {
  const bool is_first_look = !std::exchange(has_looked_, true);
  const std::map<Identity, Course> earlier = std::exchange(courses_, {});
  // A stall that shows only once the lag is measured was there at the first look too.
  const auto was_hidden = [&](const Symptom& symptom) {
    const auto unmeasured = earlier.find({ProblemKind::unmeasured, symptom.subject, ""});
    return symptom.kind == ProblemKind::stalled && unmeasured != earlier.end() && unmeasured->second.awaited;
  };
  std::vector<const Symptom*> lasting;
  std::vector<const Symptom*> open;
  std::set<std::string_view> silent;
  for (const Symptom& symptom : symptoms) {
    Identity identity{symptom.kind, symptom.subject, symptom.evidence};
    const auto known = earlier.find(identity);
    Course& course = courses_[std::move(identity)] =
        known != earlier.end() ? known->second : Course{ended, symptom.strength, is_first_look || was_hidden(symptom)};
    course.mean_strength += (symptom.strength - course.mean_strength) * weight_of_one_look;
    if (began - course.since >= symptom.patience || symptom.patience == Duration{}) {
      if (course.mean_strength >= 1) lasting.push_back(&symptom);
      if (symptom.kind == ProblemKind::silent_lease) silent.insert(symptom.subject);
    } else if (symptom.worth_waiting_for && course.awaited) {
      open.push_back(&symptom);
    }
  }
  const auto is_explained = [&](const Symptom* symptom) {
    return follows_from_silence(symptom->kind) && silent.contains(symptom->subject);
  };
  std::erase_if(lasting, is_explained);
  std::erase_if(open, is_explained);
  undecided_ = open.size();

  std::map<std::pair<ProblemKind, std::string_view>, std::set<std::string>> groups;
  for (const Symptom* symptom : lasting) groups[{symptom->kind, symptom->complaint}].insert(symptom->subject);
  std::vector<Problem> problems;
  for (auto& [group, subjects] : groups) {
    subjects.erase("");
    problems.push_back({group.first, {subjects.begin(), subjects.end()}, std::string(group.second)});
  }
  return problems;
}

}  // namespace tailrace::inspection
