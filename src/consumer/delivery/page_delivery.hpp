#pragma once

#include "consumer/delivery/handler_session.hpp"

namespace tailrace::consumer {

/// Gives a page's records to the handler as a batch. A batch that fails is tried again, and after `maxHandlerAttempts`
/// meets `onHandlerFailure`. So this never returns `failed`: it either gets past the records or throws to end the run.
Task<Attempt> deliver_page(HandlerSession& session, std::shared_ptr<const source::Page> page);

}  // namespace tailrace::consumer
