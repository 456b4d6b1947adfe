#include "tokens/counter.hpp"

#include <algorithm>
#include <numeric>

#include "base/hash.hpp"
#include "render/plain_layout.hpp"
#include "render/workspace.hpp"

namespace pycontext {
namespace {

/// A token belongs to the run that holds its first byte.
void count_runs(Piece& piece, std::string_view text, const Encoding& encoding) {
  TokenFinder finder(encoding, text.size());
  std::size_t done = 0;
  for (Run& run : piece.runs) {
    const bool is_last = &run == &piece.runs.back();
    run.begin = done;
    run.end = done = is_last ? encoding.tokens.size() : finder.from(run.end);
    piece.buckets[bucket_of(run.origin)] += run.end - run.begin;
    piece.has_tool_call |= run.origin != nullptr && run.origin->kind == PartKind::ToolCall;
  }
  std::erase_if(piece.runs, [](const Run& run) { return run.begin == run.end; });
}

void count_documents(Piece& piece, std::string_view text, const Encoding& encoding,
                     std::span<const std::string> tags) {
  std::vector<bool> is_tagged;
  for (const std::string& tag : tags) {
    TokenFinder finder(encoding, text.size());
    const std::string opener = '<' + tag;
    const std::string closer = "</" + tag + '>';
    for (auto at = text.find(opener); at != std::string_view::npos;
         at = text.find(opener, at + 1)) {
      const auto end = text.find(closer, at);
      if (end == std::string_view::npos) break;
      if (text[at + opener.size()] != '>' && text[at + opener.size()] != ' ') continue;
      is_tagged.resize(encoding.tokens.size());
      const std::size_t first = finder.from(at);
      for (std::size_t i = finder.from(end + closer.size()); i-- > first;) is_tagged[i] = true;
      at = end;
    }
  }
  Buckets documents;
  for (const Run& run : piece.runs) {
    if (!run.is_content() || (!run.origin->is_document && is_tagged.empty())) continue;
    for (std::size_t i = run.begin; i < run.end; ++i)
      documents[run.origin->bucket] += run.origin->is_document || is_tagged[i] ? 1 : 0;
  }
  if (documents.sum() > 0) piece.documents = std::make_unique<Buckets>(documents);
}

Prompt prompt_of_ids(const Request& request) {
  auto piece = pool::make_shared<Piece>();
  piece->tokens.assign(request.prompt_tokens.begin(), request.prompt_tokens.end());
  piece->fingerprint = hash(bytes_of(piece->tokens));
  piece->runs = {{request.messages.back()->parts.data(), 0, piece->tokens.size()}};
  piece->buckets[Bucket::Conversation] = piece->tokens.size();
  Prompt prompt;
  prompt.pieces = {{piece.get()}};
  prompt.owner = pool::make_shared<Pieces>(1, piece);
  return prompt;
}

bool starts_piece(const Value& span) { return span.has(kStartsPiece); }

/// How many of the pieces that `ends` cuts `earlier` into are the first of `later` too.
std::size_t shared_pieces(std::span<const Value> earlier, std::span<const std::size_t> ends,
                          std::span<const Value> later) {
  const auto same = static_cast<std::size_t>(
      std::ranges::mismatch(earlier, later, is_identical).in1 - earlier.begin());
  const bool ends_there = same == later.size() || starts_piece(later[same]);
  return static_cast<std::size_t>(std::ranges::lower_bound(ends, same + (ends_there ? 1 : 0)) -
                                  ends.begin());
}

/// An order in which the turns of a conversation come together, and find its messages still in the
/// processor's cache. That halves the time on a log of many conversations.
std::vector<std::size_t> by_conversation(std::span<const Request* const> requests) {
  std::vector<std::uint64_t> openings(requests.size());
  std::ranges::transform(requests, openings.begin(), &Request::opening);
  std::vector<std::size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return openings[i]; });
  return order;
}

}  // namespace

Rendered Counter::render(std::span<const Request* const> requests) {
  if (bytes_ + pieces_.bytes() + layout_->bytes() > allowance_.bytes()) forget();

  Rendered rendered{
      std::vector<Rendered::Result>(requests.size()), by_conversation(requests), {}, {}};
  auto& results = rendered.results;
  Previous previous;
  const auto load = [&](std::size_t at, std::size_t depth) {
    const Request& request = *requests[rendered.order[at]];
    if (depth == 0) return prefetch(&request);
    request.prefetch_at(depth - 1);
    if (depth == 3 && !request.messages.empty())
      prefetch(request.messages.back()->logged.members().data());
  };
  each_loaded_ahead<4>(requests.size(), load, [&](std::size_t at) {
    const std::size_t i = rendered.order[at];
    if (requests[i]->messages.empty() && !requests[i]->tools) return;
    if (!requests[i]->prompt_tokens.empty()) {
      results[i].prompt = prompt_of_ids(*requests[i]);
      return;
    }
    try {
      results[i].provenance = lay_out(*requests[i], std::exchange(previous.request, requests[i]));
    } catch (const render::Rejected& rejected) {
      results[i].rejection = rejected.what();
      return;
    }
    const std::size_t known = rendered.new_texts.size();
    cut_into_pieces(results[i].prompt, previous, rendered);
    // A token takes four bytes, and stands for about as many.
    for (const std::string& text : std::span(rendered.new_texts).subspan(known))
      results[i].fresh_bytes += sizeof(Piece) + text.size();
  });
  return rendered;
}

void Counter::cut_into_pieces(Prompt& prompt, Previous& previous, Rendered& rendered) {
  // A prompt keeps all of its owner's pieces alive, so there is a limit to how many it does not
  // use.
  constexpr std::size_t kMostDropped = 2;
  constexpr std::size_t kMostTurns = 16;
  auto& ends = previous.ends;
  std::size_t shared = shared_pieces(previous.spans, ends, spans_);
  if (shared <= kMostDropped || shared + kMostDropped < ends.size() ||
      ++previous.turns == kMostTurns) {
    shared = previous.turns = 0;
    previous.owner = pool::make_shared<Pieces>();
  }
  ends.resize(shared);
  for (std::size_t at = shared == 0 ? 0 : ends.back(); at++ < spans_.size();) {
    if (at == spans_.size() || starts_piece(spans_[at])) ends.push_back(at);
  }
  prompt.pieces.reserve(ends.size());
  if (shared == 0) previous.owner->reserve(ends.size());
  for (std::size_t i = 0; i < shared; ++i) prompt.pieces.push_back(previous.prompt->pieces[i]);
  for (std::size_t i = shared; i < ends.size(); ++i) {
    const auto spans = std::span(spans_).first(ends[i]).subspan(i == 0 ? 0 : ends[i - 1]);
    prompt.pieces.push_back({previous.owner->emplace_back(piece_of(spans, rendered)).get()});
  }
  prompt.owner = previous.owner;
  previous.prompt = &prompt;
  previous.spans.swap(spans_);
}

std::string Counter::text(const Request& request) {
  lay_out(request);
  std::string whole;
  for (const Value& span : spans_) whole += span.text();
  return whole;
}

render::Provenance Counter::lay_out(const Request& request, const Request* pinned) {
  const auto pin = [&](const MessagePtr& message) {
    if (!message || pinned_.find(digest_of_address(message.get())) != nullptr) return;
    pinned_.find_or_add(digest_of_address(message.get()), message);
    bytes_ += message->bytes();
    // With its tokens, it takes about twice its own size.
    allowance_.add(2 * message->bytes(), message->code);
  };
  const auto& messages = request.messages;
  std::for_each(
      pinned != nullptr ? std::ranges::mismatch(messages, pinned->messages).in1 : messages.begin(),
      messages.end(), pin);
  pin(request.tools);
  pin(request.settings);
  spans_.clear();
  if (!request.fields.is_completion()) {
    const auto provenance = layout_->render(request, spans_);
    if (!chat_start.empty() && (spans_.empty() || !spans_[0].text().starts_with(chat_start)))
      spans_.insert(spans_.begin(), Value::of_text(chat_start));
    return provenance;
  }
  if (!completion_start.empty()) spans_.push_back(Value::of_text(completion_start));
  return render::PlainLayout().render(request, spans_);
}

PiecePtr Counter::piece_of(std::span<const Value> spans, Rendered& rendered) {
  if (const auto* known = pieces_.find(bytes_of(spans))) return known->value;
  const auto& piece = rendered.new_pieces.emplace_back(pool::make_shared<Piece>());
  std::string& text = rendered.new_texts.emplace_back();
  text.reserve(std::transform_reduce(spans.begin(), spans.end(), std::size_t{0}, std::plus(),
                                     [](const Value& span) { return span.size; }));
  piece->runs.reserve(std::min<std::size_t>(spans.size(), 4));
  for (const Value& span : spans) {
    if (piece->runs.empty() || piece->runs.back().origin != span.origin)
      piece->runs.push_back({span.origin});
    text += span.text();
    piece->runs.back().end = text.size();
  }
  return pieces_.insert(bytes_of(spans), piece).value;
}

void Counter::encode(Rendered& rendered) {
  const auto& texts = rendered.new_texts;
  auto encodings = texts.empty() ? std::vector<Encoding>() : encoder_->encode(texts);
  const auto load = [&](std::size_t i, std::size_t depth) {
    const Piece& piece = *rendered.new_pieces[i];
    if (depth == 0) prefetch(&piece);
    if (depth == 1) prefetch(piece.runs.data());
    for (const Run& run : depth == 2 ? std::span(piece.runs) : std::span<const Run>())
      prefetch(run.origin == nullptr ? nullptr : &run.origin->kind);
  };
  each_loaded_ahead<3>(texts.size(), load, [&](std::size_t i) {
    Piece& piece = *rendered.new_pieces[i];
    count_runs(piece, texts[i], encodings[i]);
    count_documents(piece, texts[i], encodings[i], document_tags);
    piece.tokens = std::move(encodings[i].tokens);
    piece.fingerprint = hash(bytes_of(piece.tokens));
    bytes_ += sizeof(Piece) + (piece.tokens.capacity() * sizeof(Token)) +
              (piece.runs.capacity() * sizeof(Run));
  });
  for (const std::size_t i : rendered.order) rendered.results[i].prompt.place_pieces();
}

void Counter::forget() {
  layout_->forget();
  pieces_ = {};
  pinned_ = {};
  bytes_ = 0;
}

}  // namespace pycontext
