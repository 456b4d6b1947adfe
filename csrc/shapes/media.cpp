#include <algorithm>

#include "base/base64.hpp"
#include "request/detail.hpp"
#include "request/spelling.hpp"
#include "shapes/apis.hpp"
#include "shapes/image_size.hpp"

namespace pycontext {
namespace {

/// A file that a block carries, and what the block says of it.
struct Attachment {
  std::string path;
  std::string_view base64;
  std::string_view format;
  Detail detail = Detail::Auto;
};

/// The APIs nest the same few facts in different ways, so one search serves them all.
void find_attachment(const std::string& path, const Value& object, Attachment& found) {
  constexpr std::string_view kHolders[] = {"source", "imageurl",   "image",
                                           "file",   "inlinedata", "mediaresolution"};
  constexpr std::string_view kData[] = {"data", "bytes", "base64", "url", "imageurl", "filedata"};
  constexpr std::string_view kFormats[] = {"mediatype", "mimetype", "format"};
  constexpr std::string_view kDetails[] = {"detail", "level"};
  for (const auto& [key, value] : object.members()) {
    const auto is_one_of = [&](std::span<const std::string_view> names) {
      return std::ranges::any_of(names,
                                 [&](auto name) { return is_spelling_of(key.text(), name); });
    };
    const auto text = value.text();
    if (!value.is(Kind::Text)) {
      if (is_one_of(kHolders)) find_attachment(dotted(path, key.text()), value, found);
    } else if (is_one_of(kData)) {
      const bool is_url = text.starts_with("data:");
      const std::size_t start = is_url ? text.find(',') + 1 : 0;
      if (is_url) found.format = text.substr(0, start).substr(std::min<std::size_t>(start, 5));
      if (is_url || !key.text().ends_with("rl")) found.base64 = text.substr(start);
      found.path = dotted(path, key.text());
    } else if (is_one_of(kFormats)) {
      found.format = text;
    } else if (is_one_of(kDetails)) {
      found.detail = detail_of(text);
    }
  }
}

bool read_text_file(PartList& parts, const Attachment& file) {
  constexpr std::string_view kConverseFormats[] = {"txt", "md", "csv", "html"};
  if (!file.format.starts_with("text/") && std::ranges::count(kConverseFormats, file.format) == 0)
    return false;
  const std::string text = from_base64(file.base64);
  const bool is_whole = text.size() + 2 >= file.base64.size() / 4 * 3;
  if (text.empty() || !is_whole || !utf8::is_valid(text)) return false;
  const Value kept = Value::of_text(parts.message().arena.copy(text));
  parts.add(PartKind::Text, file.path, kept).is_document = true;
  return true;
}

}  // namespace

void read_document(PartList& parts, const std::string& path, const Value& document) {
  const Value source = document["source"];
  const std::size_t first = parts.message().parts.size();
  const auto* const text = source["type"].text() == "text" ? "data" : "text";
  if (source[text].is_missing() && source["content"].is_missing()) {
    read_media(parts, path, document);
    // What cannot be read has its title and context counted already.
    if (parts.message().parts[first].kind == PartKind::Media) return;
  }
  for (const auto* const key : {"title", "name", "context"})
    read_nested(parts, dotted(path, key), document[key]);
  for (const auto* const key : {text, "content"})
    read_nested(parts, dotted(path + ".source", key), source[key]);
  for (Part& part : std::span(parts.message().parts).subspan(first)) part.is_document = true;
}

void read_media(PartList& parts, const std::string& path, const Value& block) {
  Attachment file;
  find_attachment(path, block, file);
  if (read_text_file(parts, file)) return;
  Message& message = parts.message();
  auto image = image_size(file.base64);
  message.traits.image |= image || !block["image"].is_missing() ||
                          block["type"].text().find("image") != std::string_view::npos;
  if (!image) {
    parts.add_unknown(path, block, block);
    return;
  }
  image->detail = file.detail;
  message.traits.sized_image = true;
  parts.add(PartKind::Media, path, block).image =
      std::construct_at(message.arena.allocate<Image>(1), *image);
}

}  // namespace pycontext
