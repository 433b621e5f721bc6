#include "consumer/delivery/failure_balance.hpp"

#include <fmt/format.h>

namespace tailrace::consumer {

Error nearly_every_record_fails(std::string_view stream, const Error& example) {
  return {example.code(),
          fmt::format("nearly every record of stream '{}' fails, so the set-up is probably wrong: {}", stream,
                      example.what()),
          "mend that and start again, or set maxFailedRecordsPercent=100 if the records themselves are bad"};
}

}  // namespace tailrace::consumer
