#include "advisor/schemas/evaluation.hpp"

#include <utility>

#include "advisor/schemas/capacity.hpp"

namespace tailrace::keys::schemas {
namespace {

constexpr size_t max_reference_depth = 100;
constexpr size_t max_steps_of_part = 200'000;
constexpr size_t max_steps_of_template = 10 * max_steps_of_part;

}  // namespace

Evaluation::Step::Step(Evaluation& evaluation, size_t cost) : evaluation_(evaluation) {
  if (evaluation.depth_ == max_reference_depth) {
    throw Error(Errc::limit_exceeded, "the template's references go more than 100 deep",
                "look for a variable or a condition that refers to itself");
  }
  evaluation.steps_ += cost;
  if (evaluation.steps_ > max_steps_of_part || evaluation.steps_of_earlier_parts_ > max_steps_of_template)
    throw Error(Errc::limit_exceeded, "the template takes too many steps to resolve", "write the table's values out");
  ++evaluation.depth_;
}

void Evaluation::restart() {
  steps_of_earlier_parts_ += std::exchange(steps_, 0);
  assumptions_.clear();
  blind_spots_.clear();
}

void Evaluation::assume(std::string_view sentence) { add_sentence(assumptions_, sentence); }

void Evaluation::add_blind_spot(std::string_view sentence) { add_sentence(blind_spots_, sentence); }

}  // namespace tailrace::keys::schemas
