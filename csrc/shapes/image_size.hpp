#pragma once
#include <optional>
#include <string_view>

#include "request/message.hpp"

namespace pycontext {

/// Of a PNG, JPEG, GIF or WebP file in base64. Only its header is decoded.
[[nodiscard]] std::optional<Image> image_size(std::string_view base64);

}  // namespace pycontext
