#pragma once

#include "consumer/delivery/handler_session.hpp"

namespace tailrace::consumer {

/// Gives a page's records to the handler as a batch, without those that an operator has skipped. A batch that fails is
/// tried again as the shard's FailureTracker says. So this never returns `failed`: it gets past the records, is
/// interrupted, or throws to end the run.
Task<Attempt> deliver_page(HandlerSession& session, std::shared_ptr<const source::Page> page);

}  // namespace tailrace::consumer
