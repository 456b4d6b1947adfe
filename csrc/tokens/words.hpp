#pragma once
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

namespace pycontext {

/// What the reference tokenizer takes each character for, asked 256 characters at a time. Tables of
/// our own would be those of another version of Unicode.
class Characters {
 public:
  enum Flag : std::uint8_t {
    kLetter = 1,
    kNumber = 2,
    kSpace = 4,
    kDigit = 8,
    kMayCompose = 16,
    kUpper = 32,  ///< A mark, or a letter that has no case, is both this and the next.
    kLower = 64,
    kSign = 128,  ///< Punctuation or a symbol.
  };
  using Ask = std::function<std::string(std::uint32_t first)>;

  explicit Characters(Ask ask) : ask_(std::move(ask)) {}

  [[nodiscard]] const std::uint8_t* page(char32_t code) {
    const auto* known = pages_[code >> 8].load(std::memory_order_acquire);
    return known != nullptr ? known : fetch(code >> 8);
  }
  [[nodiscard]] std::uint8_t flags(char32_t code) { return page(code)[code & 0xFF]; }

 private:
  const std::uint8_t* fetch(std::uint32_t page);

  Ask ask_;
  std::array<std::atomic<const std::uint8_t*>, 0x1100> pages_{};
  std::mutex mutex_;
  std::deque<std::string> kept_;
};

/// One of the usual patterns by which byte-level tokenizers cut text into words.
struct WordPattern {
  enum class Family : std::uint8_t {
    Gpt2,
    Gpt4,      ///< Llama 3 and Qwen have it too.
    Cased,     ///< A capital starts a word, as in o200k and tekken.
    DeepSeek,  ///< That of V3.
  };
  Family family = Family::Gpt4;
  bool has_contractions = true;
  std::size_t longest_number = 1;
  bool splits_digits = false;  ///< Each digit is set apart before the pattern is applied.
};

inline constexpr std::size_t kWordWindow = 64;

/// Writes the end of each word, and returns the place after the last. `kWordWindow` bytes after
/// the text must be readable, and `ends` needs room for that many more than the text has bytes.
std::uint32_t* find_words(std::string_view text, const WordPattern& pattern, Characters& characters,
                          std::uint32_t* ends);

}  // namespace pycontext
