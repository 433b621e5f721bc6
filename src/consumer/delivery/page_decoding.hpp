#pragma once

#include <memory>

#include "consumer/delivery/handler_session.hpp"

namespace tailrace::consumer {

/// As `deliver_page`, for the setting `decode`. A page can unpack to a thousand times its size, so it is decoded and
/// delivered a part at a time. `after` is where the reader was to begin.
Task<Attempt> decode_and_deliver(HandlerSession& session, std::shared_ptr<const source::Page> page, Position after,
                                 std::shared_ptr<MemoryAccount> memory);

}  // namespace tailrace::consumer
