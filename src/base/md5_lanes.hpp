#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace tailrace {

/// Vector instructions. A processor that has one kind has those before it, and every processor has the baseline.
enum class Simd { baseline, avx2, avx512 };

Simd widest_simd();

/// Digests up to 32 messages at a time. That is many times quicker than `md5`, if they are of about the same size.
/// The processor must have `simd`.
std::vector<Md5> md5_of_each(std::span<const std::string_view> messages, Simd simd = widest_simd());

}  // namespace tailrace
