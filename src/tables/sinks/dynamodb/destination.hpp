// The DynamoDB sink: each record becomes an item (record_item.hpp), which the item store writes whatever its size.
#pragma once

#include "tables/sinks/pipeline.hpp"
#include "tailrace/dynamodb_sink.hpp"

namespace tailrace::sinks {

std::unique_ptr<Pipeline> dynamodb_pipeline(Runtime& runtime, const aws::Access& access,
                                            const DynamoDbSinkOptions& options);

/// Of a pipeline that the function above made.
ItemStoreUsage dynamodb_usage(Pipeline& pipeline);

}  // namespace tailrace::sinks
