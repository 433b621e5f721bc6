// Requests that block their thread until they end, time out, or the process exits.
#pragma once

#include <initializer_list>

#include "aws/client.hpp"

namespace tailrace::aws {

/// What decides where a service's calls go, as one of the inputs of `shared_fetch`.
std::string destination_of(const Access& access, const Service& service);

/// Returns the body of a successful reply. It is signed only if there is a `signer`.
std::string call_service(Access access, const Service& service, Call call,
                         const std::optional<Credentials>& signer = std::nullopt);

/// Puts `context` before the cause of an error from `call_service` or from reading its JSON, and takes `secrets` out.
/// A transient error stays so, and any other becomes `Errc::no_credentials`. `remedy_if_refused` replaces the remedy
/// for a lasting refusal.
Error source_failure(std::string_view context, const Error& error, std::initializer_list<std::string_view> secrets,
                     const std::string& remedy_if_refused = {});

/// One attempt that goes through no proxy, for addresses that mean something only on this machine.
HttpResponse fetch_without_proxy(HttpRequest request, const std::string& ca_bundle);

}  // namespace tailrace::aws
