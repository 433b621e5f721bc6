// CloudFormation's Fn::ForEach.
#pragma once

#include "advisor/schemas/evaluation.hpp"
#include "advisor/schemas/value.hpp"

namespace tailrace::keys::schemas {

/// How the name of a member that is a loop begins.
inline constexpr std::string_view loop_prefix = "Fn::ForEach::";

/// Whether the name of any member begins so.
bool has_member_beginning(const Node::Map& map, std::string_view prefix);

/// The loop's body for each value of its list. Throws `Errc::invalid_argument` if the list is unknown.
Node::List loop_turns(const Node& loop, Resolver& resolver, Evaluation& evaluation);

/// The map with the members that its loops make. A loop that cannot be unrolled stays, and becomes a blind spot.
Node unroll_loops(const Node& map, Resolver& resolver, Evaluation& evaluation);

}  // namespace tailrace::keys::schemas
