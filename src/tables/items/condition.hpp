// DynamoDB evaluates a condition on the head alone, where an attribute that the store has moved looks absent or Binary.
#pragma once

#include "aws/dynamodb/expressions.hpp"
#include "tables/items/plan.hpp"

namespace tailrace::items {

/// The top-level attributes that the condition names.
Names tested_attributes(const dynamodb::Expressions& expressions);

/// Makes the condition hold only if `clause` does too. The clause must have no OR outside parentheses.
void also_require(dynamodb::Expressions& expressions, std::string_view clause);

/// Makes the condition fail on a head that keeps any of these attributes out of line, or may have one in its bundle.
/// `checked_manifest` is the id of a manifest whose bundle is known to have none of them, or is empty.
void require_inline(dynamodb::Expressions& expressions, const Names& tested, const std::string& checked_manifest);

}  // namespace tailrace::items
