// The ItemStore's jobs. Each takes a dict of options, and gives its report as the JSON that the program prints.
#include <algorithm>
#include <climits>

#include "channel.hpp"
#include "module.hpp"
#include "tailrace/item_report.hpp"

namespace tailrace::python {
namespace {

using JobStop = Handle<std::stop_source>;

Channel::Message give_text(std::string given) {
  return [text = std::move(given)] { return to_python(text); };
}

/// Posts each count to the options' "progress" channel, unless Python has yet to take the last.
std::function<void(uint64_t)> progress_of(const Object& given) {
  return [channel = as<Handle<Channel>>(given["progress"])](uint64_t count) {
    if (channel->size() == 0) channel->post([count] { return to_python(count); });
  };
}

ScanOptions scan_options_of(const Object& given, const JobStop& stop) {
  return {.read_units_per_second = as<std::optional<double>>(given["read_rate"]),
          .segments = static_cast<int>(std::clamp<int64_t>(as<int64_t>(given["segments"]), 0, INT_MAX)),
          .progress = progress_of(given),
          .stop = stop->get_token()};
}

Object store_rewrite(const Handle<ItemStore>& store, const Object& given, const JobStop& stop) {
  using enum RewriteOptions::Goal;
  const auto goal = as<std::string>(given["goal"]);
  RewriteOptions options{.goal = goal == "adopted"   ? adopted
                                 : goal == "inlined" ? inlined
                                                     : forms,
                         .apply = as<bool>(given["apply"]),
                         .writers_are_local = as<bool>(given["writers_are_local"]),
                         .resume_file = as<std::string>(given["resume_file"]),
                         .scan = scan_options_of(given, stop)};
  options.scan.write_units_per_second = as<std::optional<double>>(given["write_rate"]);
  ItemPrices prices;
  for (const auto& [name, price] : as<std::map<std::string, double>>(given["prices"])) set_price(prices, name, price);
  return start_job([store, options, prices] {
    return give_text(to_json(store->rewrite(options), options, prices, JsonStyle::plain));
  });
}

Object store_verify(const Handle<ItemStore>& store, const Object& given, const JobStop& stop) {
  return start_job([store, options = scan_options_of(given, stop)] {
    return give_text(to_json(store->verify(options), JsonStyle::plain));
  });
}

Object store_export(const Handle<ItemStore>& store, const Object& given, const JobStop& stop) {
  return start_job([store, path = as<std::string>(given["path"]), options = scan_options_of(given, stop)] {
    return give_text(std::to_string(store->export_file(path, options)));
  });
}

Object store_import(const Handle<ItemStore>& store, const Object& given, const JobStop& stop) {
  const ImportOptions options{.style = as<bool>(given["typed"]) ? JsonStyle::typed : JsonStyle::plain,
                              .batch = as<bool>(given["batch"]),
                              .progress = progress_of(given),
                              .stop = stop->get_token()};
  return start_job([store, options, paths = as<std::vector<std::string>>(given["paths"])] {
    return give_text(std::to_string(store->import_files(paths, options)));
  });
}

Object store_audit(const Handle<ItemStore>& store, const Object& given, const JobStop& stop) {
  AuditOptions options{.progress = progress_of(given), .stop = stop->get_token()};
  options.read_units_per_second = as<std::optional<double>>(given["read_rate"]).value_or(options.read_units_per_second);
  return start_job([store, options] { return give_text(to_json(store->audit(options), JsonStyle::plain)); });
}

Object store_collect(const Handle<ItemStore>& store, const Object& given, const JobStop& stop) {
  GarbageOptions options{.remove = as<bool>(given["apply"]),
                         .grace = std::chrono::seconds(as<int64_t>(given["grace"])),
                         .table_is_deleted = as<bool>(given["deleted"]),
                         .stop = stop->get_token()};
  options.read_units_per_second = as<std::optional<double>>(given["read_rate"]).value_or(options.read_units_per_second);
  for (const std::string& name : as<std::vector<std::string>>(given["ignore"]))
    options.ignored.push_back(parse_spare_reason(name));
  return start_job([store, options] { return give_text(to_json(store->collect_garbage(options), options)); });
}

}  // namespace

void define_item_jobs(Module& module) {
  module.define<store_rewrite>("store_rewrite");
  module.define<store_verify>("store_verify");
  module.define<store_export>("store_export");
  module.define<store_import>("store_import");
  module.define<store_audit>("store_audit");
  module.define<store_collect>("store_collect");
}

}  // namespace tailrace::python
