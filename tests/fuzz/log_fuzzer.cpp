// Any bytes as a log: read whole and in chunks, written back, counted and analysed.

#include <cstdlib>
#include <string>

#include "json/writer.hpp"
#include "render/generic_layout.hpp"
#include "replay/analysis.hpp"
#include "tokens/digest.hpp"
#include "tokens/estimator.hpp"
#include "transcripts/claude_code.hpp"

namespace pycontext {
namespace {

void expect(bool condition) {
  if (!condition) std::abort();
}

void check_round_trip(std::string_view input) {
  Arena arena;
  std::string once;
  try {
    once = json::compact(json::Parser(input, arena).whole());
  } catch (const json::SyntaxError&) {
    return;
  }
  expect(json::compact(json::Parser(once, arena).whole()) == once);
  expect(json::compact(json::fill_in(json::Parser(input, arena).outline(), arena)) == once);
  expect(json::Parser(once, arena).skip() == once);
}

Batch read(std::string_view input, std::size_t chunk, const std::shared_ptr<Reading>& reading) {
  RequestReader reader(reading, 0);
  if (input.find("parentUuid") != std::string_view::npos) {
    reader.format = std::make_shared<transcripts::claude::Transcript>(
        "log", std::make_shared<transcripts::Owners>(), false);
  }
  Batch batch;
  std::string held;
  for (bool is_last = false; !is_last;) {
    held += input.substr(0, chunk);
    input.remove_prefix(std::min(chunk, input.size()));
    is_last = input.empty();
    held.erase(0, reader.read(held, is_last, batch));
  }
  reader.finish(batch);
  return batch;
}

std::string outline(const Batch& batch) {
  std::string text;
  for (const Request& request : batch.requests) {
    text += std::to_string(request.location.line) + ' ' + std::to_string(request.offset);
    for (const auto& message : request.messages) text += message->raw;
  }
  return text + std::to_string(batch.skipped.size());
}

CallCounter make_counter() {
  auto counter = std::make_shared<Counter>(
      std::make_shared<render::GenericLayout>(render::Conventions{.separates_parts = true}),
      std::make_shared<Estimator>(Weights(), 1), false, 1 << 20);
  return CallCounter([counter](const auto&, const auto&) { return std::pair(counter, true); });
}

std::uint64_t analyse(Batch& batch) {
  const auto choose = [](const std::string& model, const auto&) {
    return model.size() % 2 == 0
               ? R"({"model": "vllm", "block_size": 2, "keeps_output": true})"
               : R"({"model": "anthropic", "markers": 4, "lookback": 20, "ttl": 300})";
  };
  const auto find_prices = [](const auto&, auto) { return std::vector<Price>(1); };
  Analysis analysis(
      choose, find_prices, [](const Excerpt&, bool) { return std::nullopt; }, {}, 1 << 20, 1);
  CallCounter counter = make_counter();
  RenderedBatch rendered = counter.render(batch);
  std::uint64_t code = 0;
  analysis.add(CallCounter::encode(rendered), [&](Row&& row) {
    const Ledger& ledger = row.totals.ledger;
    expect(ledger.hit + ledger.misses.sum() == ledger.buckets.sum());
    for (const auto count : ledger.misses.counts) {
      expect(count <= ledger.buckets.sum());
      code = combine(code, count);
    }
  });
  return code;
}

}  // namespace
}  // namespace pycontext

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pycontext;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  check_round_trip(input);
  const auto reading = std::make_shared<Reading>(1 << 20);
  const auto forgetful = std::make_shared<Reading>(1);
  for (const auto& shared : {reading, forgetful})
    shared->trace = std::make_shared<Trace>(std::nullopt);
  Batch whole = read(input, size, reading);
  expect(outline(whole) == outline(read(input, 1 + (size / 3), forgetful)));
  Batch copy = whole;
  CallCounter counter = make_counter();
  digests::count_ahead(copy, counter);
  Batch digested = digests::read(digests::write(copy), *reading, {});
  expect(analyse(whole) == analyse(digested));
  return 0;
}
