#include "simulation/world/cbor.hpp"

#include <cmath>
#include <memory>

#include <aws/common/cbor.h>

#include "base/bytes.hpp"
#include "simulation/world/service.hpp"

namespace tailrace::simulation {
namespace {

aws_byte_cursor cursor_of(std::string_view bytes) { return aws_byte_cursor_from_array(bytes.data(), bytes.size()); }

std::string_view view_of(aws_byte_cursor cursor) { return {reinterpret_cast<const char*>(cursor.ptr), cursor.len}; }

class ReplyEncoder {
 public:
  explicit ReplyEncoder(const CborStyle& style) : style_(style) {}

  std::string encode(Json reply) {
    write(reply, "");
    return std::string(view_of(aws_cbor_encoder_get_encoded_data(out_)));
  }

 private:
  void write(Json value, std::string_view name) {
    switch (value.type()) {
      case Json::Type::null:
        return aws_cbor_encoder_write_null(out_);
      case Json::Type::boolean:
        return aws_cbor_encoder_write_bool(out_, value.boolean());
      case Json::Type::number:
        return write_number(value.number(), name.ends_with("Timestamp"));
      case Json::Type::string:
        if (name != "Data" || style_.data_as_base64)
          return write_string(value.text(), aws_cbor_encoder_write_text, aws_cbor_encoder_write_indef_text_start);
        return write_string(from_base64(value.text()).value(), aws_cbor_encoder_write_bytes,
                            aws_cbor_encoder_write_indef_bytes_start);
      case Json::Type::array:
        return write_array(value.elements());
      case Json::Type::object:
        return write_map(value.members());
    }
  }

  void write_number(double number, bool is_time) {
    if (!is_time) return aws_cbor_encoder_write_float(out_, number);  // A whole one is written as an integer.
    aws_cbor_encoder_write_tag(out_, AWS_CBOR_TAG_EPOCH_TIME);
    aws_cbor_encoder_write_uint(out_, static_cast<uint64_t>(std::llround(number * 1000)));
  }

  void write_string(std::string_view bytes, auto write_whole, auto begin_pieces) {
    if (style_.piece_bytes == 0 || bytes.size() <= style_.piece_bytes) return write_whole(out_, cursor_of(bytes));
    begin_pieces(out_);
    for (size_t at = 0; at < bytes.size(); at += style_.piece_bytes)
      write_whole(out_, cursor_of(bytes.substr(at, style_.piece_bytes)));
    aws_cbor_encoder_write_break(out_);
  }

  void write_array(const std::vector<Json>& elements) {
    if (style_.counted) aws_cbor_encoder_write_array_start(out_, elements.size());
    if (!style_.counted) aws_cbor_encoder_write_indef_array_start(out_);
    for (const Json& element : elements) write(element, "");
    if (!style_.counted) aws_cbor_encoder_write_break(out_);
  }

  void write_map(const std::vector<std::pair<std::string_view, Json>>& members) {
    if (style_.counted) aws_cbor_encoder_write_map_start(out_, members.size());
    if (!style_.counted) aws_cbor_encoder_write_indef_map_start(out_);
    for (const auto& [name, value] : members) {
      write_string(name, aws_cbor_encoder_write_text, aws_cbor_encoder_write_indef_text_start);
      write(value, name);
    }
    if (!style_.counted) aws_cbor_encoder_write_break(out_);
  }

  CborStyle style_;
  aws_cbor_encoder* out_ = aws_cbor_encoder_new(aws_default_allocator());
  std::unique_ptr<aws_cbor_encoder, decltype(&aws_cbor_encoder_destroy)> owner_{out_, aws_cbor_encoder_destroy};
};

void require_cbor(bool holds) {
  if (!holds) throw Refusal("SerializationException", "The request is not the CBOR that Kinesis takes");
}

template <class T>
T pop(aws_cbor_decoder* in, int (*read)(aws_cbor_decoder*, T*)) {
  T value{};
  require_cbor(read(in, &value) == AWS_OP_SUCCESS);
  return value;
}

void copy_to_json(aws_cbor_decoder* in, JsonWriter& out) {
  const aws_cbor_type type = pop(in, aws_cbor_decoder_peek_type);
  if (type == AWS_CBOR_TYPE_TEXT) {
    out.value(view_of(pop(in, aws_cbor_decoder_pop_next_text_val)));
  } else if (type == AWS_CBOR_TYPE_UINT) {
    out.value(pop(in, aws_cbor_decoder_pop_next_unsigned_int_val));
  } else if (type == AWS_CBOR_TYPE_TAG) {
    require_cbor(pop(in, aws_cbor_decoder_pop_next_tag_val) == AWS_CBOR_TAG_EPOCH_TIME);
    out.value(static_cast<double>(pop(in, aws_cbor_decoder_pop_next_unsigned_int_val)) / 1000);
  } else {
    require_cbor(type == AWS_CBOR_TYPE_INDEF_MAP_START);
    aws_cbor_decoder_consume_next_single_element(in);
    out.begin_object();
    while (pop(in, aws_cbor_decoder_peek_type) != AWS_CBOR_TYPE_BREAK)
      copy_to_json(in, out.key(view_of(pop(in, aws_cbor_decoder_pop_next_text_val))));
    aws_cbor_decoder_consume_next_single_element(in);
    out.end_object();
  }
}

}  // namespace

std::string reply_to_cbor(std::string_view json, const CborStyle& style) {
  return ReplyEncoder(style).encode(JsonDocument(json).root());
}

std::string request_from_cbor(std::string_view cbor) {
  const std::unique_ptr<aws_cbor_decoder, decltype(&aws_cbor_decoder_destroy)> in(
      aws_cbor_decoder_new(aws_default_allocator(), cursor_of(cbor)), aws_cbor_decoder_destroy);
  JsonWriter out;
  copy_to_json(in.get(), out);
  return out.take();
}

}  // namespace tailrace::simulation
