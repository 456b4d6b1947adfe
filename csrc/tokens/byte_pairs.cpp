#include "tokens/byte_pairs.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <string>
#include <tuple>

#include "base/utf8.hpp"

namespace pycontext {
namespace {

/// A byte-level vocabulary spells each byte as one character that can be seen.
constexpr auto kCharacterOfByte = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = is_visible ? byte : spare++;
  }
  return characters;
}();

std::string spell(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    char character[4];
    spelling.append(character, utf8::encode(kCharacterOfByte[utf8::byte(byte)], character));
  }
  return spelling;
}

void require(bool condition) {
  if (!condition) throw std::invalid_argument("the model is not plain BPE over bytes");
}

std::uint64_t pair_of(Token left, Token right) { return (std::uint64_t{left} << 32) | right; }

}  // namespace

BytePairs::BytePairs(json::Parser& parser) {
  std::string_view merges;
  parser.each_member([&](std::string_view key) {
    if (key == "vocab") {
      read_vocabulary(parser);
    } else if (key == "merges") {
      merges = parser.skip();
    } else {
      const Value value = parser.value();
      if (key == "type") require(value.text() == "BPE");
      if (key == "dropout") require(value.is_missing());
      if (key.ends_with("fix")) require(value.size == 0);
      if (key == "ignore_merges") takes_whole_words_ = value.is_true();
    }
  });
  require(!merges.empty());
  read_merges(merges);
  for (std::size_t byte = 0; byte < 256; ++byte)
    of_byte_[byte] = find(spell(std::string(1, static_cast<char>(byte)))).value_or(kNone);
}

void BytePairs::read_vocabulary(json::Parser& parser) {
  constexpr std::int64_t kMostTokens = 1 << 22;
  require(parser.peek() == '{');
  parser.each_member([&](std::string_view spelling) {
    const Value id = parser.value();
    require(id.is(Kind::Int) && id.integer >= 0 && id.integer < kMostTokens && !find(spelling));
    const auto token = static_cast<Token>(id.integer);
    vocabulary_.insert(spelling, token);
    sizes.resize(std::max<std::size_t>(sizes.size(), token + 1));
    sizes[token] = static_cast<std::uint32_t>(utf8::length(spelling));
  });
}

void BytePairs::read_merges(std::string_view list) {
  std::vector<Merge> ranked;
  std::string joined;
  Arena scratch;
  json::Parser parser(list, scratch);
  parser.each_item([&] {
    const Value merge = parser.value();
    const auto text = merge.text();
    const auto space = text.find(' ');
    require(merge.items().size() == 2 || space != std::string_view::npos);
    const auto left = text.empty() ? merge.items()[0].text() : text.substr(0, space);
    const auto right = text.empty() ? merge.items()[1].text() : text.substr(space + 1);
    const std::array tokens{find(left).value_or(kNone), find(right).value_or(kNone),
                            find(joined.assign(left).append(right)).value_or(kNone)};
    require(std::ranges::count(tokens, kNone) == 0);
    ranked.push_back(
        {pair_of(tokens[0], tokens[1]), static_cast<std::uint32_t>(ranked.size()), tokens[2]});
    scratch.reset();
  });
  merges_.resize(std::bit_ceil(2 * ranked.size() + 1));
  for (const Merge& merge : ranked) merges_[place_of(merge.pair)] = merge;
}

std::size_t BytePairs::place_of(std::uint64_t pair) const {
  std::size_t at = combine(0, pair) & (merges_.size() - 1);
  while (merges_[at].pair != pair && merges_[at].result != kNone)
    at = (at + 1) & (merges_.size() - 1);
  return at;
}

std::optional<Token> BytePairs::find(std::string_view spelling) const {
  const auto* entry = vocabulary_.find(spelling);
  return entry != nullptr ? std::optional(entry->value) : std::nullopt;
}

bool BytePairs::encode(std::string_view word, std::vector<Token>& tokens) const {
  if (const auto whole = takes_whole_words_ ? find(spell(word)) : std::nullopt) {
    tokens.push_back(*whole);
    return true;
  }
  struct Symbol {
    Token token;
    std::uint32_t previous;
    std::uint32_t next;
  };
  // The lowest rank merges first, and of equals the leftmost.
  using Candidate = std::tuple<std::uint32_t, std::uint32_t, const Merge*>;
  thread_local std::vector<Symbol> symbols;
  thread_local std::vector<Candidate> candidates;
  symbols.clear();
  candidates.clear();
  const auto size = static_cast<std::uint32_t>(word.size());
  for (std::uint32_t at = 0; at < size; ++at) {
    symbols.push_back({of_byte_[utf8::byte(word[at])], at - 1, at + 1});
    if (symbols.back().token == kNone) return false;
  }
  const auto pair_at = [&](std::uint32_t at) {
    const bool has_next = at < size && symbols[at].next < size;
    return has_next ? pair_of(symbols[at].token, symbols[symbols[at].next].token) : Merge().pair;
  };
  const auto consider = [&](std::uint32_t at) {
    const Merge& merge = merges_[place_of(pair_at(at))];
    if (merge.result == kNone) return;
    candidates.emplace_back(merge.rank, at, &merge);
    std::ranges::push_heap(candidates, std::greater());
  };
  for (std::uint32_t at = 0; at + 1 < size; ++at) consider(at);
  while (!candidates.empty()) {
    std::ranges::pop_heap(candidates, std::greater());
    const auto [rank, at, merge] = candidates.back();
    candidates.pop_back();
    if (pair_at(at) != merge->pair) continue;
    Symbol& absorbed = symbols[symbols[at].next];
    symbols[at] = {merge->result, symbols[at].previous, absorbed.next};
    absorbed.token = kNone;
    if (absorbed.next < size) symbols[absorbed.next].previous = at;
    consider(symbols[at].previous);
    consider(at);
  }
  for (std::uint32_t at = 0; at < size; at = symbols[at].next) tokens.push_back(symbols[at].token);
  return true;
}

}  // namespace pycontext
