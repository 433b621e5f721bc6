#pragma once

namespace tailrace::aws {

/// Readies the AWS SDK, which reads profiles and fetches some kinds of credentials. For any thread, at any time.
void start_sdk();

}  // namespace tailrace::aws
