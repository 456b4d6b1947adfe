#include "render/server.hpp"

#include <algorithm>

namespace pycontext::render {
namespace {

/// The first tokens spell the image's hash, so that a prefix ends where two images differ.
void write_image(const Part& part, std::size_t tokens, std::vector<Value>& spans) {
  constexpr std::string_view kOctalDigits = "\x10\x11\x12\x13\x14\x15\x16\x17";
  const std::size_t digits = std::min<std::size_t>(tokens, 10);
  for (std::size_t i = 0; i < digits; ++i)
    spans.push_back(Value::of_text(kOctalDigits.substr((part.meaning >> (3 * i)) % 8, 1), &part));
  write_hidden(tokens - digits, &part, spans);
}

bool write_masked(const Part& header, std::vector<Value>& spans) {
  constexpr std::string_view kMask = "cch=fffff";
  const std::size_t start = header.text.find("cch=");
  if (header.owner->field != Field::System || start == std::string_view::npos ||
      header.text.find(';', start) != start + kMask.size())
    return false;
  for (const auto text :
       {header.text.substr(0, start), kMask, header.text.substr(start + kMask.size())})
    spans.push_back(Value::of_text(text, &header));
  return true;
}

}  // namespace

void Server::write_special(const Part& part, Detail usual, std::vector<Value>& spans) const {
  if (part.image != nullptr && images) {
    const Detail detail = part.image->detail == Detail::Auto ? usual : part.image->detail;
    write_image(part, images->at(static_cast<std::size_t>(detail)).tokens(*part.image), spans);
    return;
  }
  const bool masks = part.kind == PartKind::Attribution && billing_header == BillingHeader::Masked;
  if (part.text.empty() || (masks && write_masked(part, spans))) return;
  spans.push_back(Value::of_text(part.text, &part));
}

}  // namespace pycontext::render
