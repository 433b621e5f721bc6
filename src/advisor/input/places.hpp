#pragma once

#include <string>

#include "advisor/input/intake.hpp"
#include "tailrace/aws_options.hpp"

namespace tailrace::keys {

/// Reads a file, or all those in a folder or under `s3://BUCKET/PREFIX`, in the order of their names. It passes over
/// what AWS and file managers put beside the data, and checks an export against its manifest.
void read_place(const std::string& place, const AwsOptions& aws, Intake& intake);

/// The same for a stream that the caller has opened.
void read_stream(std::istream& input, Intake& intake);

}  // namespace tailrace::keys
