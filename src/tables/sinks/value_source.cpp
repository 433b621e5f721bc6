#include "tables/sinks/value_source.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "aws/cql/moment.hpp"
#include "aws/cql/wire.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "tables/sinks/record_origin.hpp"

namespace tailrace::sinks {
namespace {

using keys::Field;
using Form = Field::Form;

constexpr std::string_view constant_prefix = "@const:";
constexpr std::array<std::string_view, 5> built_in_terms{position_source, "@partitionKey", "@shardId", arrival_source,
                                                         data_source};

void require_source(bool holds, std::string_view source, const std::string& remedy) {
  require_valid(holds, printable(fmt::format("a value cannot come from '{}'", source)), remedy);
}

bool take_question_mark(std::string_view& text) {
  const bool is_marked = keys::may_be_missing(text);
  if (is_marked) text.remove_suffix(1);
  return is_marked;
}

std::optional<TimeFormat> take_time_format(std::string_view& text, std::string_view source) {
  using enum TimeFormat;
  static const std::map<std::string_view, TimeFormat> formats = {
      {"seconds", seconds}, {"millis", millis}, {"iso", iso}, {"hour", hour}, {"date", date}, {"month", month}};
  const size_t bar = text.rfind('|');
  if (bar == std::string_view::npos) return std::nullopt;
  const auto format = formats.find(trim(text.substr(bar + 1)));
  require_source(format != formats.end(), source, "after | comes seconds, millis, iso, hour, date or month");
  text = trim(text.substr(0, bar));
  return format->second;
}

/// A plus can also be part of a field's name, as in `utc+1`, so only a number with a unit counts.
std::optional<std::chrono::seconds> take_time_added(std::string_view& text, std::string_view source) {
  static const std::map<std::string_view, std::chrono::seconds> units = {
      {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}, {"w", 168h}};
  const size_t plus = text.rfind('+');
  if (plus == std::string_view::npos) return std::nullopt;
  const std::string_view added = trim(text.substr(plus + 1));
  const size_t digits = added.find_first_not_of("0123456789");
  if (digits == 0 || digits == std::string_view::npos) return std::nullopt;
  const std::optional<uint32_t> count = parse_number<uint32_t>(added.substr(0, digits));
  const auto unit = units.find(added.substr(digits));
  require_source(count && unit != units.end() && *count * unit->second <= std::chrono::years(100), source,
                 "add a whole number of s, m, h, d or w, as in +30d, of up to 100 years");
  text = trim(text.substr(0, plus));
  return *count * unit->second;
}

SourceTerm parse_term(std::string_view text, std::string_view source) {
  SourceTerm term;
  term.may_be_missing = take_question_mark(text);
  term.format = take_time_format(text, source);
  if (const auto added = take_time_added(text, source)) {
    term.later_by = *added;
    if (!term.format) term.format = TimeFormat::seconds;
  }
  if (term.format) term.may_be_missing |= take_question_mark(text);
  term.name = text;
  term.is_built_in = text.starts_with('@');
  require_source(!text.empty() && (!term.is_built_in || std::ranges::contains(built_in_terms, text)), source,
                 "name a field, or @position, @partitionKey, @shardId, @arrivalTime or @const:TEXT");
  require_source(!term.is_built_in || !term.format || text == arrival_source, source,
                 "only a field or @arrivalTime can be a time");
  return term;
}

ValueSource parse_template(std::string_view text) {
  ValueSource source{.text = std::string(text), .terms = {}, .literals = {""}};
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (is_doubled || (rest.front() != '{' && rest.front() != '}')) {
      source.literals.back() += rest.front();
      rest.remove_prefix(is_doubled ? 2 : 1);
      continue;
    }
    const size_t end = rest.find_first_of("{}", 1);
    require_source(rest.front() == '{' && end != std::string_view::npos && rest[end] == '}', text,
                   "put each field between { and }, and write a brace that is meant as text twice");
    source.terms.push_back(parse_term(trim(rest.substr(1, end - 1)), text));
    source.literals.emplace_back();
    rest.remove_prefix(end + 1);
  }
  require_source(!source.uses(data_source), text, "@data cannot be part of a template");
  return source;
}

std::optional<std::chrono::nanoseconds> evident_epoch_unit(std::string_view number) {
  // The range spans a factor of 30 and the units are 1,000 apart, so at most one fits.
  const std::chrono::duration<double, std::nano> count(parse_number<double>(number).value_or(0));
  for (const Duration unit : std::array<Duration, 4>{1s, 1ms, 1us, 1ns}) {
    const auto since_1970 = count * unit.count();
    if (since_1970 >= std::chrono::years(10) && since_1970 <= 300.0 * std::chrono::years(1)) return unit;
  }
  return number == "0" ? std::optional(1ns) : std::nullopt;
}

std::string spell_time(int64_t millis, TimeFormat format) {
  const WallTime time = from_epoch_millis(millis);
  if (format == TimeFormat::millis) return std::to_string(millis);
  if (format == TimeFormat::seconds)
    return std::to_string(std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count());
  std::string whole = format_time(time);
  if (format == TimeFormat::iso) return whole;
  if (format == TimeFormat::hour) return whole.substr(0, whole.find(':')) + ":00Z";
  return whole.substr(0, format == TimeFormat::date ? whole.find('T') : whole.rfind('-'));
}

}  // namespace

ValueSource ValueSource::parse(std::string_view text) {
  require_source(is_utf8(text), to_valid_utf8(text), "write it in UTF-8");
  if (text.starts_with(constant_prefix))
    return {std::string(text), {}, {std::string(text.substr(constant_prefix.size()))}};
  if (text.find_first_of("{}") != std::string_view::npos) return parse_template(text);
  return {std::string(text), {parse_term(text, text)}};
}

bool ValueSource::uses(std::string_view built_in) const {
  return std::ranges::any_of(terms, [&](const SourceTerm& term) { return term.is_built_in && term.name == built_in; });
}

bool ValueSource::reads_a_time() const {
  return std::ranges::any_of(terms, [](const SourceTerm& term) { return term.format.has_value(); });
}

std::vector<std::string> ValueSource::expected_fields() const {
  std::vector<std::string> names;
  for (const SourceTerm& term : terms) {
    if (!term.is_built_in && !term.may_be_missing) names.push_back(term.name);
  }
  return names;
}

int64_t epoch_millis_in(const Field& field, std::string_view name, std::optional<std::chrono::nanoseconds> unit) {
  constexpr cql::Kind kind = cql::Kind::timestamp;
  std::string bytes;
  if (field.form == Form::number || !cql::encode_written_moment(kind, field.text, bytes)) {
    const auto refusal = [&](std::string_view fault, std::string remedy) {
      return Error(Errc::invalid_argument,
                   printable(fmt::format("its {} '{:.60}' {}", name, to_valid_utf8(field.text), fault)),
                   std::move(remedy));
    };
    if (!parse_number<double>(field.text)) throw refusal("is not a time", "write it as ISO 8601 or an epoch time");
    if (!unit) unit = evident_epoch_unit(field.text);
    if (!unit || !cql::encode_counted_moment(kind, field.text, *unit, bytes)) {
      throw refusal(unit ? "is out of range in that unit" : "is no time of an evident unit",
                    "say what it counts with --time-unit, or in the library with time_units");
    }
  }
  return cql::WireReader(bytes).integer<int64_t>();
}

SourceReader::SourceReader(const ValueSource& source, keys::FieldFinder& finder,
                           std::optional<std::chrono::nanoseconds> time_unit)
    : source_(&source), time_unit_(time_unit) {
  // Only a whole path will do: `customer.id` must not stand in for an absent `id`.
  for (const SourceTerm& term : source.terms)
    slots_.push_back(term.is_built_in ? 0 : finder.add_column_slot(term.name, term.name));
}

const Field& SourceReader::hold_term(std::string text, Form form) {
  term_text_ = std::move(text);
  return term_ = {.text = term_text_, .form = form};
}

const Field& SourceReader::read_term(size_t index, std::span<const Field* const> found, const SourceRecord& record) {
  const SourceTerm& term = source_->terms[index];
  int64_t millis = 0;
  if (!term.is_built_in) {
    const Field& field = *found[slots_[index]];
    if (!term.format || !field.has_value()) return field;
    if (field.form == Form::string && field.text.empty()) return hold_term("", Form::null);
    millis = epoch_millis_in(field, term.name, time_unit_);
  } else if (term.name == arrival_source) {
    millis = arrival_millis(*record.group, *record.record);
  } else if (term.name == position_source) {
    return hold_term(position_text(record.group->shard, *record.record), Form::string);
  } else if (term.name == "@shardId") {
    return hold_term(record.group->shard.shard_id, Form::string);
  } else {
    // A record of a stream in AUTO mode may have no key, and an empty one would put all such records in one row.
    const std::string_view key = record.record->partition_key();
    return hold_term(std::string(key), key.empty() ? Form::absent : Form::string);
  }
  const TimeFormat format = term.format.value_or(TimeFormat::millis);
  const bool is_count = format == TimeFormat::seconds || format == TimeFormat::millis;
  return hold_term(spell_time(millis + to_millis(term.later_by), format), is_count ? Form::number : Form::string);
}

const Field& SourceReader::read(std::span<const Field* const> found, const SourceRecord& record) {
  lacking_ = nullptr;
  is_blank_ = !source_->terms.empty();
  whole_text_.clear();
  bool has_null = false;
  for (size_t index = 0; index < source_->terms.size(); ++index) {
    const SourceTerm& term = source_->terms[index];
    const Field& field = read_term(index, found, record);
    if (!field.has_value() && lacking_ == nullptr) lacking_ = &term;
    has_null |= field.form == Form::null;
    is_blank_ &= field.form == Form::string && field.text.empty();
    if (!source_->is_template()) return field;
    if (field.form >= Form::array) {
      throw Error(Errc::invalid_argument,
                  fmt::format("its {} is an array or an object, and cannot be part of '{}'", term.name, source_->text));
    }
    whole_text_.append(source_->literals[index]).append(field.text);
  }
  if (lacking_ != nullptr) return whole_ = {.form = has_null ? Form::null : Form::absent};
  whole_text_ += source_->literals.back();
  return whole_ = {.text = whole_text_, .form = Form::string};
}

void SourceReader::refuse_if_only_template_is_left(std::string_view key) const {
  if (is_blank_ && source_->is_template())
    throw Error(Errc::invalid_argument,
                fmt::format("its fields for the key '{}', in '{}', are empty", key, source_->text));
}

}  // namespace tailrace::sinks
