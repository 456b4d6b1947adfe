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

std::shared_ptr<const Piece> piece_of_ids(const Request& request) {
  auto piece = pool::make_shared<Piece>();
  piece->tokens.assign(request.prompt_tokens.begin(), request.prompt_tokens.end());
  piece->fingerprint = hash(bytes_of(piece->tokens));
  piece->runs = {{request.messages.back()->parts.data(), 0, piece->tokens.size()}};
  piece->buckets[Bucket::Conversation] = piece->tokens.size();
  return piece;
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
  if (bytes_ + pieces_.bytes() + layout_->bytes() > budget_bytes_) forget();

  Rendered rendered{std::vector<Counted>(requests.size()), by_conversation(requests), {}, {}};
  auto& results = rendered.results;
  for (const std::size_t i : rendered.order) {
    if (requests[i]->messages.empty() && !requests[i]->tools) continue;
    if (!requests[i]->prompt_tokens.empty()) {
      results[i].prompt.pieces = {{piece_of_ids(*requests[i])}};
      continue;
    }
    try {
      results[i].provenance = lay_out(*requests[i]);
    } catch (const render::Rejected& rejected) {
      results[i].rejection = rejected.what();
      continue;
    }
    const auto starts_piece = [](const Value& span) { return span.has(kStartsPiece); };
    auto& pieces = results[i].prompt.pieces;
    pieces.reserve(1 + static_cast<std::size_t>(std::ranges::count_if(spans_, starts_piece)));
    for (auto start = spans_.begin(); start != spans_.end();) {
      const auto end = std::find_if(start + 1, spans_.end(), starts_piece);
      pieces.push_back({piece_of({start, end}, rendered)});
      start = end;
    }
  }
  return rendered;
}

std::string Counter::text(const Request& request) {
  lay_out(request);
  std::string whole;
  for (const Value& span : spans_) whole += span.text();
  return whole;
}

render::Provenance Counter::lay_out(const Request& request) {
  const auto pin = [&](const MessagePtr& message) {
    if (!message || pinned_.find(digest_of_address(message.get())) != nullptr) return;
    pinned_.find_or_add(digest_of_address(message.get()), message);
    bytes_ += message->bytes();
  };
  std::ranges::for_each(request.messages, pin);
  pin(request.tools);
  pin(request.settings);
  spans_.clear();
  if (!request.fields.is_completion()) return layout_->render(request, spans_);
  if (!completion_start.empty()) spans_.push_back(Value::of_text(completion_start));
  return render::PlainLayout().render(request, spans_);
}

std::shared_ptr<const Piece> Counter::piece_of(std::span<const Value> spans, Rendered& rendered) {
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
  for (std::size_t i = 0; i < texts.size(); ++i) {
    Piece& piece = *rendered.new_pieces[i];
    count_runs(piece, texts[i], encodings[i]);
    count_documents(piece, texts[i], encodings[i], document_tags);
    piece.tokens = std::move(encodings[i].tokens);
    piece.fingerprint = hash(bytes_of(piece.tokens));
    bytes_ += sizeof(Piece) + (piece.tokens.capacity() * sizeof(Token)) +
              (piece.runs.capacity() * sizeof(Run));
  }
  for (const std::size_t i : rendered.order) rendered.results[i].prompt.place_pieces();
}

void Counter::forget() {
  layout_->forget();
  pieces_ = {};
  pinned_ = {};
  bytes_ = 0;
}

}  // namespace pycontext
